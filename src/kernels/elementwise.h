// The kernel of every elementwise op. What each op does to one element is in functors.h.
#pragma once

#include <span>

#include "kernels/view.h"

namespace inlay::kernels {

// A functor's place in the list in functors.h; see op_of.
enum class Op : int {};

// The most inputs that a functor takes.
inline constexpr int max_arity = 3;

class ElementwiseKernels {
 public:
  virtual ~ElementwiseKernels() = default;

  // out = op(in...). Inputs broadcast to the output, may be immediate, and may be the output. Operands may have any
  // dtype: each input but a mask is cast to `compute`, which the functor accepts and which is its own computed(), and
  // the result is cast to out's dtype.
  virtual void map(Op op, DType compute, const View& out, std::span<const View> in) = 0;
};

}  // namespace inlay::kernels
