// sum, mean and the running sum.
#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/fused/under_mask.h"
#include "ops/reduction/reducing.h"

namespace inlay {

using namespace core;

namespace {

// The gradient of a sum, for each of its terms.
Tensor spread(const Tensor& grad, const Shape& shape, AxisSet summed) {
  return grad.reshape(reduced_shape(shape, summed, true)).expand(shape);
}

// The sum or mean of a lazy read, with no gather. Undefined if it cannot be had so.
Tensor total_under_mask(const Tensor& x, const Axes& axes, bool keepdim, bool takes_mean) {
  const std::optional<DenseRead> read = take_dense(x);
  if (!read) return {};
  const Impl& values = impl(read->values);
  Tensor out = allocate(reduced_shape({1}, axis_set(axes, 1), keepdim), total_dtype(values.dtype), values.device());
  return sum_under_mask(view_of(out), *read, takes_mean) ? out : Tensor();
}

}  // namespace

Tensor core::op_sum(const Tensor& x, const Axes& axes, bool keepdim) {
  if (is_a_read(x)) {
    if (Tensor total = total_under_mask(x, axes, keepdim, false); total.defined()) return total;
  }
  const Reducing reducing(x, axes, keepdim);
  Tensor out = reducing.sum(x, total_dtype(x.dtype()));
  if (Record record{out, {x}})
    record([summed = reducing.set](Backward& b) { b.give(0, spread(b.grad(), b.shape_of(0), summed)); });
  return out;
}

Tensor core::op_mean(const Tensor& x, const Axes& axes, bool keepdim) {
  require_inexact(x);
  if (is_a_read(x)) {
    if (Tensor average = total_under_mask(x, axes, keepdim, true); average.defined()) return average;
  }
  const Reducing reducing(x, axes, keepdim);
  const auto count = static_cast<double>(reducing.count);
  Tensor out = reducing.sum(x, x.dtype(), count);
  if (Record record{out, {x}})
    record([summed = reducing.set, count](Backward& b) { b.give(0, spread(b.grad() / count, b.shape_of(0), summed)); });
  return out;
}

Tensor core::op_cumsum(const Tensor& x, int64_t axis) {
  const Impl& in = impl(x);
  const int along = wrap_axis(axis, in.rank());
  require_arithmetic({x}, in.dtype, kernels::all_kinds);
  if (is_wide_unsigned(in.dtype)) return op_cumsum(x.to(int64), axis).to(uint64);
  Tensor out = allocate(in.shape(), total_dtype(in.dtype), in.device());
  const Source source(x, in.device(), impl(out).dtype);
  if (in.rank() == 0) {
    in.backend().movement().copy(view_of(out), source);
  } else {
    in.backend().reduction().cumsum(view_of(out), source, along);
  }
  if (Record record{out, {x}})
    record([along](Backward& b) { b.give(0, b.grad().flip(along).cumsum(along).flip(along)); });
  return out;
}

}  // namespace inlay
