// out = mask ? value : in. See Note [Lines] and Note [Whole sectors].
#include "kernels/cuda/masked/flat_tiles.cuh"
#include "kernels/cuda/masked/kernels.h"

namespace inlay::kernels::cuda {
namespace {

enum Operand { out, in, mask, value };

// `value` is one element along each line. Units that the mask covers are never loaded.
template <class Unit, bool InPlace, class Layout>
__global__ void fill_units(const __grid_constant__ Layout tiles, Words<4> immediate) {
  using Data = typename Unit::Data;
  const Cursor<4> cursor = tiles.cursor();
  Flags<Unit::elements> flags[in_flight];
  Flags<Unit::elements>::load(flags, cursor, mask);
  const Data filling = Unit::repeat(cursor.units > 0 ? cursor.at[value] : nullptr, immediate);

  bool written[in_flight];
  Data old[in_flight] = {};
  for (int k = 0; k < in_flight; ++k) {
    written[k] = (!InPlace || sector_is_touched<sizeof(Data)>(flags[k].any())) && k < cursor.units;
    if (written[k] && !flags[k].all()) old[k] = at<Data>(cursor.unit(InPlace ? out : in, k));
  }
  for (int k = 0; k < in_flight; ++k)
    if (written[k]) at<Data>(cursor.unit(out, k)) = Unit::blend(flags[k], filling, old[k]);
}

// In place, under a mask that is one byte for each line. A thread that finds it clear has nothing else to do, so each
// takes many units.
constexpr int units_per_row_thread = 4 * in_flight;

template <class Unit>
__global__ void fill_lines(const __grid_constant__ Tiles<4> tiles, Words<4> immediate) {
  Cursor<4> cursor = tiles.cursor();
  if (cursor.units == 0 || !load_element<bool>(cursor.at[mask])) return;
#pragma unroll 1
  for (; cursor.units > 0; cursor.units -= in_flight) {
    typename Unit::Data values[in_flight];
    load_units<Unit>(values, cursor, value, immediate, [](int) { return true; });
    for (int k = 0; k < in_flight; ++k)
      if (k < cursor.units) at<typename Unit::Data>(cursor.unit(out, k)) = values[k];
    for (int operand = 0; operand < 4; ++operand) cursor.at[operand] = cursor.unit(operand, in_flight);
  }
}

// Any other case, as `where` has them.
template <class Unit>
__global__ void choose(const __grid_constant__ Tiles<4> tiles, Words<4> immediate_in, Words<4> immediate_value) {
  const Cursor<4> cursor = tiles.cursor();
  Flags<Unit::elements> flags[in_flight];
  Flags<Unit::elements>::load(flags, cursor, mask);
  typename Unit::Data clear[in_flight];
  typename Unit::Data set[in_flight];
  load_units<Unit>(clear, cursor, in, immediate_in, [&](int k) { return !flags[k].all(); });
  load_units<Unit>(set, cursor, value, immediate_value, [&](int k) { return flags[k].any(); });
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) at<typename Unit::Data>(cursor.unit(out, k)) = Unit::blend(flags[k], set[k], clear[k]);
}

}  // namespace

bool CudaMasked::fill(const View& out, const View& in, const View& mask, const View& value) {
  const Elementwise<4> operands({&out, &in, &mask, &value}, vector_bytes / out.width());
  const bool in_place = operands.same(Operand::out, Operand::in);
  const bool whole_lines =
      in_place && operands.repeats(Operand::mask) && operands.loop().size[0] * out.width() >= sector_bytes;
  const bool one_value_per_line = operands.repeats(Operand::value) && !operands.repeats(Operand::in);
  const Words<4> bits = immediate_bits(value);
  if (whole_lines) {
    for_each_part(operands, out.dtype, units_per_row_thread, [&]<class Unit>(Unit, const Tiles<4>& tiles) {
      launch(gpu_, fill_lines<Unit>, tiles.threads(), tiles, bits);
    });
  } else if (one_value_per_line) {
    with_word(out.dtype, [&]<class T>(T) {
      for_each_masked_part<T, Operand::mask>(operands, [&]<class Unit, class Layout>(Unit, const Layout& tiles) {
        const auto kernel = in_place ? fill_units<Unit, true, Layout> : fill_units<Unit, false, Layout>;
        launch(gpu_, kernel, tiles.threads(), tiles, bits);
      });
    });
  } else {
    for_each_part(operands, out.dtype, in_flight, [&]<class Unit>(Unit, const Tiles<4>& tiles) {
      launch(gpu_, choose<Unit>, tiles.threads(), tiles, immediate_bits(in), bits);
    });
  }
  return true;
}

}  // namespace inlay::kernels::cuda
