// The forward half of every elementwise op.
#pragma once

#include "kernels/functors.h"
#include "tensor/input.h"

namespace inlay::core {

namespace op = kernels::op;
using kernels::Op;
using kernels::op_of;

// Refuses int4, and a dtype that is not among a functor's `kinds`.
inline void require_arithmetic(Inputs inputs, DType dtype, unsigned kinds) {
  for (const Input& input : inputs) {
    if (input.tensor != nullptr && input.tensor->dtype == DType::int4)
      fail("int4 is for storage only; cast it first, with to(int8)");
  }
  if ((kernels::kind_of(dtype) & kinds) == 0) fail("is not defined for {}; cast it first, with to()", dtype);
}

// Broadcasts one or two inputs and computes in `dtype` (float32 for the half types). It records nothing.
Tensor map(Op op, Inputs inputs, DType dtype, DType result);

// The same with the checks, for a functor whose result has the dtype of its operands.
template <class Functor>
Tensor map(Inputs inputs, DType dtype) {
  require_arithmetic(inputs, dtype, Functor::kinds);
  return map(op_of<Functor>, inputs, dtype, dtype);
}

}  // namespace inlay::core
