// Ops that move cells named by integer indices to or from a compact list. See Note [Picking] for the shapes.
#pragma once

#include <span>

#include "kernels/backend.h"
#include "tensor/input.h"

namespace inlay::core {

struct IndexAlong {
  Tensor index;
  int64_t size;
  int axis;  // as the user counts it
  bool wraps = true;
};

// Checked indices, combined into one position each. A snapshot: later writes to the indices do not change it.
struct Positions {
  Tensor list;  // row-major int64, in the shape to which the indices broadcast
  kernels::PickedAxes axes;

  Shape compact_shape(const Shape& dense) const { return splice(dense, axes.first, axes.count, impl(list).shape()); }
};

// Indices that are all on the CPU are checked there and at once, whatever the device.
Positions locate(std::span<const IndexAlong> indices, kernels::PickedAxes axes, Device device);

Tensor take(const Tensor& x, const Positions& positions);
// `values` must broadcast to the compact shape.
void put(const Tensor& target, const Positions& positions, Input values, bool accumulate);

}  // namespace inlay::core
