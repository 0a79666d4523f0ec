// The forward half of a reduction.
#pragma once

#include "ops/composing.h"
#include "ops/elementwise/unsigned.h"
#include "ops/fused/sinks.h"

namespace inlay::core {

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
    if (is_wide_unsigned(in.dtype)) return sum(values.to(computed(in.dtype)), dtype, divisor);
    Tensor out = allocate(shape, dtype, in.device());
    const Layout lined_up = Layout::row_major(kept);
    const kernels::View to = impl(out).view(lined_up);
    if (!in.is_lazy() || !sum_lazy(to, in, divisor)) in.backend().reduction().sum(to, in.view(), divisor);
    return out;
  }
  Tensor find(kernels::Extreme extreme, const Tensor& values) const {
    Impl& in = impl(values);
    if (is_wide_unsigned(in.dtype)) {
      const Tensor found = find(extreme, order_keys(values));
      return gives_position(extreme) ? found : from_order_keys(found, in.dtype);
    }
    Tensor out = allocate(shape, gives_position(extreme) ? int64 : in.dtype, in.device());
    const Layout lined_up = Layout::row_major(kept);
    const kernels::View to = impl(out).view(lined_up);
    if (!in.is_lazy() || !find_extreme_of_lazy(extreme, to, in))
      in.backend().reduction().find_extreme(extreme, to, in.view());
    return out;
  }

  AxisSet set;
  Shape shape;        // of the result
  Shape kept;         // the same with size 1 on the reduced axes, so that it broadcasts against x
  int64_t count = 1;  // the elements that go into each result
};

// Joins the reduced axes of a shape into one, at the end.
class ReducedLast {
 public:
  ReducedLast(const Shape& shape, AxisSet reduced) {
    for (const bool is_reduced : {false, true}) {
      for (int axis = 0; axis < rank_of(shape); ++axis) {
        if (reduced.contains(axis) != is_reduced) continue;
        order_.push_back(axis);
        permuted_.push_back(shape[axis]);
      }
    }
    rows_ = reduced_shape(shape, reduced, false);
    rows_.push_back(product(subshape(permuted_, rank_of(rows_), rank_of(shape))));
  }

  Tensor rows_of(const Tensor& x) const { return x.permute(order_).reshape(rows_); }
  Tensor restored(const Tensor& rows) const {
    Shape back = order_;
    for (int place = 0; place < rank_of(order_); ++place) back[order_[place]] = place;
    return rows.reshape(permuted_).permute(back);
  }

 private:
  Shape order_;
  Shape permuted_;
  Shape rows_;
};

}  // namespace inlay::core
