// Interpolating and integrating a function that is known by its samples.
#include <cmath>

#include "ops/composing.h"

namespace inlay::core {
namespace {

// Places along an axis. Integers are exact in float64, as time stamps must be.
Tensor as_places(const Tensor& x) { return is_differentiable(x.dtype()) ? widened(x) : x.to(float64); }

// The points in order within one period, with the last again before them and the first again after.
void wrap_around(Tensor& places, Tensor& values, double period) {
  const auto [sorted, order] = places.remainder(period).sort();
  const Tensor ordered = values.index_select(0, order);
  places = cat({sorted.narrow(0, -1, 1) - period, sorted, sorted.narrow(0, 0, 1) + period});
  values = cat({ordered.narrow(0, -1, 1), ordered, ordered.narrow(0, 0, 1)});
}

// Right within the places, and beyond them of no use.
Tensor on_broken_line(const Tensor& x, const Tensor& places, const Tensor& values) {
  const int64_t last = places.size(0) - 1;
  const Tensor before = (searchsorted(places, x, true) - 1).clamp(0, std::max<int64_t>(last - 1, 0));
  const Tensor after = (before + 1).clamp_max(last);
  const Tensor start = places.take(before);
  const Tensor width = places.take(after) - start;
  const Tensor share = ((x - start) / width.masked_fill(width == 0, 1)).to(real_dtype(values.dtype()));
  const Tensor from = values.take(before);
  const Tensor to = values.take(after);
  const Tensor rise = to - from;
  // A point keeps its own value even beside an infinity or a NaN.
  const Tensor beside_flaw = where(share == 0, from, (1 - share) * from + share * to);
  return where(rise.isfinite(), from + share * rise, beside_flaw);
}

// The mean of each two neighbours along an axis that is counted from the end.
Tensor midpoints(const Tensor& y, int axis) {
  const int64_t count = std::max<int64_t>(y.size(axis) - 1, 0);
  return y.narrow(axis, 0, count) * 0.5 + y.narrow(axis, y.size(axis) - count, count) * 0.5;
}

int from_end(int64_t axis, const Tensor& y) { return wrap_axis(axis, impl(y).rank()) - impl(y).rank(); }

}  // namespace

Tensor op_interp(const Operand& x, const Tensor& xp, const Tensor& fp, std::optional<double> left,
                 std::optional<double> right, std::optional<double> period) {
  if (xp.dim() != 1 || xp.shape() != fp.shape() || xp.numel() == 0)
    fail("xp and fp must be vectors of one length, at least 1, but their shapes are {} and {}", xp.shape(), fp.shape());
  require_device(fp, xp.device());
  require_device(x, xp.device());
  require_computable(fp.dtype());
  const DType dtype = inexact_dtype(result_type({x, xp, fp}));
  Tensor at = as_places(as_tensor(x, result_type({x, as_places(xp)})));
  require_ordered(at);
  require_ordered(xp);
  at = at.to(xp.device());
  Tensor places = xp.to(at.dtype());
  Tensor values = fp.to(computed(dtype));
  require_none(~places.isfinite(), "element {} of xp is not finite");
  if (period) {
    if (!(*period > 0 && std::isfinite(*period))) fail("the period must be positive and finite, not {}", *period);
    wrap_around(places, values, *period);
    return on_broken_line(at.remainder(*period), places, values).to(dtype);
  }
  require_none(places.diff() < 0, "xp decreases after element {}; sort it, and fp with it");
  const Tensor end = places.select(0, -1);
  Tensor out = where(at >= end, values.select(0, -1), on_broken_line(at, places, values));
  if (right) out = out.masked_fill(at > end, *right);
  return where(at < places.select(0, 0), left ? Operand(*left) : Operand(values.select(0, 0)), out).to(dtype);
}

Tensor op_trapezoid(const Tensor& given, double dx, int64_t axis) {
  require_computable(given.dtype());
  const DType dtype = inexact_dtype(given.dtype());
  const Tensor y = with_an_axis(given).to(computed(dtype));
  const int along = from_end(axis, y);
  return (midpoints(y, along) * dx).sum(along).to(dtype);
}

Tensor op_trapezoid(const Tensor& given, const Tensor& x, int64_t axis) {
  require_computable(given.dtype());
  require_computable(x.dtype());
  const DType dtype = inexact_dtype(result_type({given, x}));
  const Tensor y = with_an_axis(given).to(computed(dtype));
  const int along = from_end(axis, y);
  const Tensor places = as_places(x.dim() <= 1 ? x.reshape(joined({x.numel()}, repeated(1, -along - 1))) : x);
  if (places.dim() < -along || places.size(along) != y.size(along) || !can_broadcast(places.shape(), y.shape()))
    fail("x must have a place for each sample along axis {} of {}, but its shape is {}", axis, given.shape(),
         x.shape());
  return (midpoints(y, along) * places.diff(1, along).to(y.dtype())).sum(along).to(dtype);
}

}  // namespace inlay::core
