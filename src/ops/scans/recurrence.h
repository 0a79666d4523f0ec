// The scan that the gradients of the others are made of. Its own gradient is the same scan from the other end, so all
// of them have gradients of any order, with no division.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core {

// The tensors have one shape with at least one axis, and one dtype that is not a half type.

// y[i] = factors[i] * y[i - 1] + terms[i], where the product is 0 if either side is, and at the start.
Tensor recurrence(const Tensor& factors, const Tensor& terms, int axis);
// y[i] = factors[i + 1] * y[i + 1] + terms[i].
Tensor recurrence_from_end(const Tensor& factors, const Tensor& terms, int axis);

// Each element's predecessor, and `first` at the start.
Tensor previous(const Tensor& x, int axis, const Scalar& first);

// The tensor as the scan kernels take it, with no history.
Tensor as_lines(const Tensor& x, int axis);

}  // namespace inlay::core
