#include "kernels/cpu/masked/set_cells.h"

#include <algorithm>
#include <optional>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/scratch_array.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

// The stride of an operand along an axis of the view to which it broadcasts.
int64_t stride_along(const View& operand, const View& x, int axis) { return operand.broadcast_stride(x.rank - axis); }

// The mask as one that picks from the run of axes along which it varies. See Note [Picking].
class Picks {
 public:
  Picks(const View& x, const View& mask) : x_(x) {
    int first = x.rank;
    int last = 0;
    for (int axis = 0; axis < x.rank; ++axis) {
      strides_[axis] = stride_along(mask, x, axis);
      if (strides_[axis] == 0) continue;
      first = std::min(first, axis);
      last = axis + 1;
    }
    axes = first < last ? PickedAxes{first, last - first} : PickedAxes{};
    mask_ = {mask.data, bool_, axes.count, x.shape + axes.first, strides_ + axes.first};
  }

  // Packs the mask if that is little beside a walk of the view, which is slow if the view is transposed or stepped.
  bool try_pack() {
    const int64_t length = mask_.numel();
    const int64_t numel = x_.numel();
    if (axes.count == 0 || numel <= tile_capacity) return false;
    int64_t longest = x_.strides[x_.rank - 1] == 1 ? numel / 2 : numel;
    if (flat_count(mask_) < 0) longest = numel / 16;
    if (length > longest) return false;
    const int64_t bytes = backend().packed().packed_bytes(length);
    if (bytes > std::ssize(small_)) large_.emplace(backend(), bytes);
    packed = {large_ ? large_->data() : small_, length};
    backend().packed().pack(packed, mask_);
    set = backend().packed().count_set(packed);
    return true;
  }
  bool is_sparse() const { return set <= packed.length / 8; }
  View inner() const { return x_.axes(axes.first + axes.count, x_.rank); }

  // An operand that does not vary along the picked axes, in the shape of the list of set cells.
  View as_list(const View& operand) {
    int rank = 0;
    for (int axis = 0; axis < x_.rank; ++axis) {
      const bool is_folded_into_list = axis > axes.first && axis < axes.first + axes.count;
      if (is_folded_into_list) continue;
      compact_shape_[rank] = axis == axes.first ? set : x_.shape[axis];
      compact_strides_[rank] = stride_along(operand, x_, axis);
      ++rank;
    }
    return {operand.data, operand.dtype, rank, compact_shape_, compact_strides_};
  }

  PickedAxes axes;
  PackedMask packed{};
  int64_t set = 0;

 private:
  const View& x_;
  View mask_;
  int64_t strides_[max_rank];
  int64_t compact_shape_[max_rank];
  int64_t compact_strides_[max_rank];
  alignas(int64_t) std::byte small_[4096];
  std::optional<Scratch<std::byte>> large_;
};

}  // namespace

bool fill_set_cells(const View& x, const View& mask, const View& value) {
  Picks picks(x, mask);
  for (int axis = picks.axes.first; axis < picks.axes.first + picks.axes.count; ++axis)
    if (stride_along(value, x, axis) != 0) return false;
  if (!picks.try_pack()) return false;
  // Whole rows are written without being read, whatever their share.
  if (!picks.is_sparse() && flat_count(picks.inner()) * x.width() < 256) return false;
  backend().packed().merge(x, picks.as_list(value), picks.axes, picks.packed, Elsewhere::keep);
  return true;
}

bool update_set_cells(Op op, const View& x, const View& mask, const View& number) {
  Picks picks(x, mask);
  if (!picks.try_pack() || !picks.is_sparse()) return false;
  if (picks.set == 0) return true;
  const ScratchArray list(picks.as_list(number), x.dtype);
  const View& cells = list.view();
  backend().packed().split(&cells, nullptr, x, picks.axes, picks.packed);
  backend().elementwise().map(op, number.dtype, cells, std::array{cells, number});
  backend().packed().merge(x, cells, picks.axes, picks.packed, Elsewhere::keep);
  return true;
}

}  // namespace inlay::kernels::cpu
