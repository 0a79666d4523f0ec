// Note [Python's temporaries]. Python frees an operand as soon as the op that takes it returns, which is all that most
// statements need in order to fuse. But in t[t > 0] = 0 or t -= 0.1 * t, the mask or the value is still alive while t
// is written, and would have to be computed first. So a write takes the tensor out of an object that Python is about
// to free, and passes it on as a C++ temporary. See Note [Temporaries].
#pragma once

#include "conversions.h"

namespace inlay::python {

// Whether the operand of an operator or of an assignment will be freed as soon as that is done.
bool is_temporary(nb::handle operand);

// Null unless the operand is a temporary that is still lazy.
inline Tensor* lazy_temporary_in(nb::handle operand) {
  Tensor* tensor = tensor_in(operand);
  return tensor != nullptr && detail::is_pending(*tensor) && is_temporary(operand) ? tensor : nullptr;
}

// The value of a write to the target.
inline Operand to_written_value(nb::handle value, const Tensor& target) {
  Tensor* temporary = are_small(target) ? nullptr : lazy_temporary_in(value);
  return temporary != nullptr ? Operand(std::move(*temporary), nowhere) : to_operand(value);
}

}  // namespace inlay::python
