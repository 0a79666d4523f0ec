// The forward half of every elementwise op.
#pragma once

#include "kernels/functors.h"
#include "tensor/input.h"

namespace inlay::core {

namespace op = kernels::op;
using kernels::Op;
using kernels::op_of;

// Refuses a tensor that is for storage only, and a dtype that is not among a functor's `kinds`.
inline void require_arithmetic(Inputs inputs, DType dtype, unsigned kinds) {
  for (const Input& input : inputs) {
    if (input.tensor != nullptr) require_computable(input.tensor->dtype);
  }
  if ((kernels::kind_of(dtype) & kinds) == 0)
    fail<DTypeError>("is not defined for {}; cast it first, with to()", dtype);
}

// Broadcasts the inputs and computes in `dtype` (float32 for the half types). It records nothing, and may put the
// work off.
Tensor map(Op op, Inputs inputs, DType dtype, DType result);

// The same with the checks, for a functor whose result has the dtype of its operands.
template <class Functor>
Tensor map(Inputs inputs, DType dtype) {
  require_arithmetic(inputs, dtype, Functor::kinds);
  return map(op_of<Functor>, inputs, dtype, dtype);
}

// In what an op of the table computes: the promoted dtype of its operands; that or, for bools and integers, the
// default; or that of a floating tensor, while one of integers is only copied.
enum class Dtypes { promoted, inexact, rounding };
Tensor map(Op op, Inputs inputs, Dtypes dtypes);

// The same for a row-major copy of a tensor, in any dtype.
Tensor cast(Input x, DType dtype);

// In float32 if it is in a half type, as gradient rules want it.
inline Tensor widened(const Tensor& x) { return is_half(x.dtype()) ? x.to(float32) : x; }

// A tensor cast to `dtype`, or a number as a 0-d tensor in computed(dtype).
Tensor as_tensor(const Operand& x, DType dtype);

}  // namespace inlay::core
