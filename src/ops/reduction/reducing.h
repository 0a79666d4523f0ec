// The forward half of a reduction.
#pragma once

#include "ops/elementwise/map.h"
#include "ops/fused/sinks.h"

namespace inlay::core {

inline void require_inexact(const Tensor& x) {
  if (!is_differentiable(x.dtype())) fail("the tensor must be floating or complex, not {}; use to(float32)", x.dtype());
}

struct Reducing {
  Reducing(const Tensor& x, const Axes& axes, bool keepdim) {
    const Impl& in = impl(x);
    require_arithmetic({x}, in.dtype, kernels::all_kinds);
    set = axis_set(axes, in.rank());
    shape = reduced_shape(in.shape(), set, keepdim);
    kept = reduced_shape(in.shape(), set, true);
    for (int axis = 0; axis < in.rank(); ++axis) {
      if (set.contains(axis)) count *= in.shape()[axis];
    }
  }

  // These take any tensor of x's shape, and record nothing.
  Tensor sum(const Tensor& values, DType dtype, double divisor = 1) const {
    Impl& in = impl(values);
    Tensor out = allocate(shape, dtype, in.device());
    const Layout lined_up = Layout::row_major(kept);
    const kernels::View to = impl(out).view(lined_up);
    if (!in.is_pending() || !sum_pending(to, in, divisor)) in.backend().reduction().sum(to, in.view(), divisor);
    return out;
  }
  Tensor find(kernels::Extreme extreme, const Tensor& values) const {
    Impl& in = impl(values);
    Tensor out = allocate(shape, gives_position(extreme) ? int64 : in.dtype, in.device());
    const Layout lined_up = Layout::row_major(kept);
    const kernels::View to = impl(out).view(lined_up);
    if (!in.is_pending() || !find_extreme_of_pending(extreme, to, in))
      in.backend().reduction().find_extreme(extreme, to, in.view());
    return out;
  }

  AxisSet set;
  Shape shape;        // of the result
  Shape kept;         // the same with size 1 on the reduced axes, so that it broadcasts against x
  int64_t count = 1;  // the elements that go into each result
};

}  // namespace inlay::core
