// What a binding to another language needs to know beyond the public API. None of it computes a lazy value.
#pragma once

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay::detail {

// For an op that has no line of C++ to blame.
inline constexpr Caller nowhere = {{}, nullptr, 0};

// Whether a pass over it is sure to take only a few microseconds.
bool is_small(const Tensor& tensor);
// Whether its elements are yet to be computed.
bool is_pending(const Tensor& tensor);
// Whether it is the copy that an advanced subscript gave.
bool is_picked(const Tensor& tensor);
// Whether `read` is still pending, and is just what source[mask] would give now, its history included.
bool is_pending_read_of(const Tensor& read, const Tensor& source, const Tensor& mask);
// Whether jvp or vmap follows it, so that its elements are not all that it holds.
bool is_transformed(const Tensor& tensor);

// For a language whose scopes need not nest, as NoGrad's must. It gives this thread's setting as it was.
bool exchange_grad_mode(bool enabled);

}  // namespace inlay::detail
#pragma GCC visibility pop
