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
  // If it is not 0, the list is borrowed, and each of its rows counts from the start of the same row of the dense
  // tensor, which is so long. That spares a pass, and shows a kernel that rows are apart. Only take, put, combine_into
  // and the functions here accept such a list.
  int64_t row_length = 0;

  // With a list that counts through all the cells.
  Positions from_first_cell() const;
  Positions snapshot() const;
  Shape compact_shape(const Shape& dense) const { return splice(dense, axes.first, axes.count, impl(list).shape()); }
};

// Whether the index can serve as it is, as a list of positions on the CPU.
bool can_borrow(const Tensor& index, int64_t size);
// Indices that are all on the CPU are checked there and at once, whatever the device.
Positions locate(std::span<const IndexAlong> indices, kernels::PickedAxes axes, Device device);

Tensor take(const Tensor& x, const Positions& positions);
// `values` must broadcast to the compact shape.
void put(const Tensor& target, const Positions& positions, Input values, bool accumulate);
// The same in any way, for a new tensor that has no history and that nothing else holds.
void combine_into(const Tensor& target, const Positions& positions, Input values, kernels::Combine combine);

}  // namespace inlay::core
