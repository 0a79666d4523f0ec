// Ops that move the cells under a mask to or from a compact list. The mask is packed and counted once, and the same
// packing serves the gradient. See Note [Picking] for the shapes.
#pragma once

#include "kernels/backend.h"
#include "tensor/input.h"

namespace inlay::core {

// A snapshot: later writes to the mask do not change it.
class Packed {
 public:
  // The mask broadcasts to `shape`, which is that of the picked axes.
  Packed(const Tensor& mask, const Shape& shape, kernels::PickedAxes axes, Device device);

  // Waits for a GPU.
  int64_t count() const;
  // Does not wait.
  void require_count(int64_t given, kernels::Fault::Kind kind) const;

  kernels::PackedMask mask() const { return {bits_->data(), length_}; }
  kernels::PickedAxes axes() const { return axes_; }
  // For a tensor that has that many more axes in front.
  Packed behind_axes(int count) const {
    Packed moved = *this;
    moved.axes_.first += count;
    return moved;
  }
  Shape compact_shape(const Shape& dense, int64_t entries) const {
    return splice(dense, axes_.first, axes_.count, {entries});
  }

 private:
  Ref<Storage> bits_;
  int64_t length_;
  kernels::PickedAxes axes_;
};

// The set cells, in a list of `entries`, padded with zeros.
Tensor select(const Tensor& x, const Packed& packed, int64_t entries);
// The same in a list of just that many, which waits for a GPU.
Tensor select_all(const Tensor& x, const Packed& packed);
// Writes `values`, which broadcast to a list of `entries`, to the set cells. There must be entries enough.
void merge_into(const Tensor& target, const Packed& packed, Input values, int64_t entries);

// The row-major positions of the set cells of a mask, on its device.
Tensor set_positions(const Tensor& mask);

}  // namespace inlay::core
