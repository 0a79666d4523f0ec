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

// Checked indices, combined into one position each.
struct Positions {
  Tensor list;  // row-major int64, in the shape to which the indices broadcast
  kernels::PickedAxes axes;
  // Whether the list is the user's own index, which needed no change. Kernels do not check it again, so whatever keeps
  // it across a write must watch it or take a snapshot.
  bool is_borrowed = false;

  Positions snapshot() const { return is_borrowed ? Positions{wrap(impl(list).copy(int64, {})), axes} : *this; }
  Shape compact_shape(const Shape& dense) const { return splice(dense, axes.first, axes.count, impl(list).shape()); }
};

// Indices that are all on the CPU are checked there and at once, whatever the device.
Positions locate(std::span<const IndexAlong> indices, kernels::PickedAxes axes, Device device);

Tensor take(const Tensor& x, const Positions& positions);
// `values` must broadcast to the compact shape.
void put(const Tensor& target, const Positions& positions, Input values, bool accumulate);
// The same in any way, for a new tensor that has no history and that nothing else holds.
void combine_into(const Tensor& target, const Positions& positions, Input values, kernels::Combine combine);

}  // namespace inlay::core
