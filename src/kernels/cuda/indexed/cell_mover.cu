#include "kernels/cuda/indexed/cell_mover.cuh"
#include "kernels/cuda/indexed/rows.cuh"

namespace inlay::kernels::cuda {
namespace {

template <class Unit>
__global__ void read_rows(const __grid_constant__ Rows rows, Picker picker, Dense mode, bool to_compact,
                          std::byte* rest) {
  using Data = typename Unit::Data;
  Rows::Share share = rows.share();
  Cursor<2>& cursor = share.cursor;
  if (cursor.units == 0) return;
  const auto [position, entry] = picker(share.pick);
  if (entry < 0 && mode != Dense::copied) return;
  if (position >= 0) cursor.at[Rows::dense] += rows.cells.offset(position);
  if (entry >= 0) cursor.at[Rows::compact] += rows.list.offset(entry);

  Data units[in_flight] = {};
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units && position >= 0) units[k] = at<Data>(cursor.unit(Rows::dense, k));
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units && entry >= 0 && to_compact) at<Data>(cursor.unit(Rows::compact, k)) = units[k];
  if (mode == Dense::read) return;
  if (mode == Dense::copied) {
    cursor.at[Rows::dense] = rest + rows.row_major(share, position, picker.packed.length) * int64_t{sizeof(Data)};
    cursor.jump[Rows::dense] = int64_t{sizeof(Data)} << rows.lines.shift;
  }
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) at<Data>(cursor.unit(Rows::dense, k)) = entry >= 0 ? Data{} : units[k];
}

template <class Unit>
__global__ void write_rows(const __grid_constant__ Rows rows, Picker picker, Dense mode) {
  Rows::Share share = rows.share();
  Cursor<2>& cursor = share.cursor;
  if (cursor.units == 0) return;
  const auto [position, entry] = picker(share.pick);
  if (position < 0 || (entry < 0 && mode == Dense::updated)) return;
  cursor.at[Rows::dense] += rows.cells.offset(position);
  typename Unit::Data units[in_flight] = {};
  if (entry >= 0) {
    cursor.at[Rows::compact] += rows.list.offset(entry);
    load_units<Unit>(units, cursor, Rows::compact, {}, [](int) { return true; });
  }
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) at<typename Unit::Data>(cursor.unit(Rows::dense, k)) = units[k];
}

}  // namespace

void move_cells(Gpu& gpu, Dense mode, const View& dense, const View* compact, std::byte* rest, const PickPlan& plan,
                Picker picker) {
  if (plan.outer.count == 0 || plan.inner.count == 0) return;
  const View& other = compact != nullptr ? *compact : dense;
  const bool is_masked = picker.packed.group_ends != nullptr;
  picker.room = plan.list.count;
  with_word(dense.dtype, [&]<class T>(T) {
    const int64_t unit = is_aligned(rest, vector_bytes) ? Rows::widest_unit(plan, dense, other, per_vector<T>) : 1;
    const Rows rows = Rows::of(plan, dense, other, is_masked ? plan.cells.count : plan.list.count, unit, in_flight);
    if (writes_cells(mode)) {
      const auto kernel = unit > 1 ? write_rows<Vector<sizeof(T)>> : write_rows<Single<T>>;
      launch(gpu, kernel, rows.lines.threads(), rows, picker, mode);
    } else {
      const auto kernel = unit > 1 ? read_rows<Vector<sizeof(T)>> : read_rows<Single<T>>;
      launch(gpu, kernel, rows.lines.threads(), rows, picker, mode, compact != nullptr, rest);
    }
  });
}

}  // namespace inlay::kernels::cuda
