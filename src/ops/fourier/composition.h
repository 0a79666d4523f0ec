// Fourier transforms made of products, for a back end that has no library for them. It records nothing.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core {

// The plain sums along the last axis of a complex128 tensor that is not empty, in O(n log n) for any length.
Tensor composed_transform(const Tensor& x, bool is_inverse);

}  // namespace inlay::core
