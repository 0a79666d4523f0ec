// What the ops that index along one axis share. Their tensors have at least one axis.
#pragma once

#include "ops/indexed/take_and_put.h"

namespace inlay::core {

// For gather and scatter. The compact shape is the index's.
Positions locate_along(const Tensor& x, int64_t axis, const Tensor& index);
// For whole slices, by an index of at most one axis.
Positions locate_slices(const Tensor& x, int64_t axis, const Tensor& index, bool wraps = false);
// A source may be larger than the index, which then reads its leading corner.
Operand corner(const Operand& source, const Shape& shape);

// Gives `values`, which a kernel found to be x.gather(axis, index), that history.
void record_as_gathered(const Tensor& values, const Tensor& x, int axis, const Tensor& index);

}  // namespace inlay::core
