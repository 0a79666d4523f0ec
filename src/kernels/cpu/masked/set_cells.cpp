#include "kernels/cpu/masked/set_cells.h"

#include <algorithm>
#include <optional>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

// The stride of an operand along an axis of the view to which it broadcasts.
int64_t stride_along(const View& operand, const View& x, int axis) {
  const int own = axis - (x.rank - operand.rank);
  return own >= 0 && operand.shape[own] != 1 ? operand.strides[own] : 0;
}

// The mask as one that picks from the run of axes along which it varies. See Note [Picking].
class Picks {
 public:
  Picks(const View& x, const View& mask) : x_(x) {
    int first = x.rank, last = 0;
    for (int axis = 0; axis < x.rank; ++axis) {
      strides_[axis] = stride_along(mask, x, axis);
      if (strides_[axis] != 0) first = std::min(first, axis), last = axis + 1;
    }
    axes = first < last ? PickedAxes{first, last - first} : PickedAxes{};
    mask_ = {mask.data, bool_, axes.count, x.shape + axes.first, strides_ + axes.first};
  }

  // Packs the mask if that is little beside a walk of the view, which is slow if the view is transposed or stepped.
  bool try_pack() {
    const int64_t length = mask_.numel(), numel = x_.numel();
    if (axes.count == 0 || numel <= tile_capacity) return false;
    const int64_t longest = flat_count(mask_) < 0 ? numel / 16 : x_.strides[x_.rank - 1] == 1 ? numel / 2 : numel;
    if (length > longest) return false;
    const int64_t bytes = backend().packed().packed_bytes(length);
    packed = {bytes <= std::ssize(small_) ? small_ : large_.emplace(backend(), bytes).data(), length};
    backend().packed().pack(packed, mask_);
    set = backend().packed().count_set(packed);
    return true;
  }
  bool is_sparse() const { return set <= packed.length / 8; }
  View inner() const { return x_.axes(axes.first + axes.count, x_.rank); }

  // A view in the shape of the list of set cells, whose stride along each other axis of `x` is stride_of(axis).
  template <class StrideOf>
  View compact(std::byte* data, int64_t list_stride, const StrideOf& stride_of) {
    int rank = 0;
    for (int axis = 0; axis < x_.rank; axis += axis == axes.first ? axes.count : 1, ++rank) {
      compact_shape_[rank] = axis == axes.first ? set : x_.shape[axis];
      compact_strides_[rank] = axis == axes.first ? list_stride : stride_of(axis);
    }
    return {data, x_.dtype, rank, compact_shape_, compact_strides_};
  }

  PickedAxes axes;
  PackedMask packed{};
  int64_t set = 0;

 private:
  const View& x_;
  View mask_;
  int64_t strides_[max_rank], compact_shape_[max_rank], compact_strides_[max_rank];
  alignas(int64_t) std::byte small_[4096];
  std::optional<Scratch<std::byte>> large_;
};

}  // namespace

bool fill_set_cells(const View& x, const View& mask, const View& value) {
  Picks picks(x, mask);
  const auto value_stride = [&](int axis) { return stride_along(value, x, axis); };
  for (int axis = picks.axes.first; axis < picks.axes.first + picks.axes.count; ++axis)
    if (value_stride(axis) != 0) return false;
  if (!picks.try_pack()) return false;
  // Whole rows are written without being read, whatever their share.
  if (!picks.is_sparse() && flat_count(picks.inner()) * x.width() < 256) return false;
  backend().packed().merge(x, picks.compact(value.data, 0, value_stride), picks.axes, picks.packed, Elsewhere::keep);
  return true;
}

bool update_set_cells(Op op, const View& x, const View& mask, const View& number) {
  Picks picks(x, mask);
  if (!picks.try_pack() || !picks.is_sparse()) return false;
  if (picks.set == 0) return true;
  const int64_t cell = picks.inner().numel();
  const Scratch<std::byte> list(backend(), x.numel() / picks.packed.length * picks.set * x.width());
  const View cells = picks.compact(list.data(), cell, [&](int axis) {
    const int64_t after = x.axes(axis + 1, x.rank).numel();
    return axis < picks.axes.first ? after / picks.packed.length * picks.set : after;
  });
  backend().packed().split(&cells, nullptr, x, picks.axes, picks.packed);
  backend().elementwise().map(op, number.dtype, cells, std::array{cells, number});
  backend().packed().merge(x, cells, picks.axes, picks.packed, Elsewhere::keep);
  return true;
}

}  // namespace inlay::kernels::cpu
