// Norms of vectors.
#include "ops/reduction/norms.h"

#include <cmath>
#include <limits>

#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/reduction/scaling.h"

namespace inlay {

using namespace core;

Tensor core::euclidean_length(const Tensor& x, const Axes& axes, const Reducing& reducing) {
  const auto root_of_squares = [&](const Tensor& wide) {
    const Tensor squares = is_complex(wide.dtype()) ? wide.real().square() + wide.imag().square() : wide * wide;
    return reducing.sum(squares, float64).sqrt();
  };
  const DType wide = promote_types(x.dtype(), float64);
  if (x.dtype() != wide || reducing.count == 0) return root_of_squares(x.to(wide));
  const Scaling scaling(largest_part(x, axes));
  const Tensor scaled = root_of_squares(scaling.applied(x));
  return scaling.is_needed() ? scaled / scaling.factors().reshape(reducing.shape) : scaled;
}

Tensor core::over_norm(const Tensor& x, double p, const Axes& axes, double least) {
  require_inexact(x);
  const bool cannot_overflow = !(p > 0);
  if (cannot_overflow || can_peek(x)) {
    const Tensor size = x.norm(p, axes, true).clamp_min(least);
    if (cannot_overflow || is_known_moderate(size)) return x / size;
  }
  const Tensor largest = largest_part(x, axes).clamp_min(least);
  const Scaling scaling(largest);
  const Tensor scaled = scaling.applied(x);
  return scaled / scaled.norm(p, axes, true).clamp_min(scaling.applied(full_like(largest, least)));
}

double core::least_norm(DType dtype) {
  return real_dtype(dtype) == float64 ? std::numeric_limits<double>::denorm_min()
                                      : std::numeric_limits<float>::denorm_min();
}

Tensor core::through_length(const Tensor& grad, const Tensor& length, const Tensor& slopes) {
  // They count as 0 at the origin, but jump there. A root of the length is 0 too, and has an infinite derivative.
  const Tensor with_jump = Backward::first_order() ? slopes : where(length == 0, sqrt(length), slopes);
  return chain(grad.reshape(length.shape()), with_jump);
}

namespace {

// Measured in the element that counts most, so that no power overflows.
Tensor power_norm_values(const Tensor& x, double p, const Axes& axes, const Reducing& reducing) {
  const Unrecorded unrecorded;
  if (p == 2) return euclidean_length(x, axes, reducing).to(real_dtype(x.dtype()));
  const Tensor sizes = x.abs();
  if (reducing.count == 0) return full(reducing.shape, p > 0 ? 0 : INFINITY, {sizes.dtype(), x.device()});
  const Tensor chief = p > 0 ? sizes.amax(axes, true) : sizes.amin(axes, true);
  const Tensor unit = where(chief.isfinite() & (chief > 0), chief, 1);
  const Tensor total = reducing.sum((sizes / unit).pow(p), float64);
  return (total.pow(1 / p) * unit.reshape(reducing.shape)).to(sizes.dtype());
}

// x is not in a half type.
Tensor power_norm(const Tensor& x, double p, const Axes& axes, const Reducing& reducing) {
  Tensor out = power_norm_values(x, p, axes, reducing);
  if (Record record{out, {x}}) {
    const Saved y = record.save(out);
    const auto rule = [p, axes, saved = record.save(x), y, kept = reducing.kept](Backward& b) {
      const Tensor result = b.result(y).reshape(kept);
      const Tensor turned = p > 0 ? saved.get().conj() : where(result == 0, 0, saved.get().conj());
      Tensor slopes = is_known_clear(result.isinf()) ? turned / where(result == 0, 1, result)
                                                     : over_norm(turned, p, axes, least_norm(result.dtype()));
      if (p != 2) {
        const Tensor half = slopes.abs().pow(p / 2 - 1);  // the whole power could overflow
        slopes = absorbing_mul(absorbing_mul(slopes, half), half);
      }
      b.give(0, through_length(b.grad(), result, slopes));
    };
    record(with_cusps(rule, [y] { return y.get() == 0; }));
  }
  return out;
}

}  // namespace

Tensor core::op_norm(const Tensor& x, double p, const Axes& axes, bool keepdim) {
  require_inexact(x);
  if (std::isnan(p)) fail("the order cannot be NaN");
  const Reducing reducing(x, axes, keepdim);
  const DType dtype = real_dtype(x.dtype());
  if (p == 0) return (x != 0).sum(axes, keepdim).to(dtype);
  if (p == -INFINITY) return x.abs().amin(axes, keepdim);
  if (p != 1 && p != INFINITY) return power_norm(widened(x), p, axes, reducing).to(dtype);
  Tensor size = p == 1 || reducing.count == 0 ? x.abs().sum(axes, keepdim) : x.abs().amax(axes, keepdim);
  if (!size.requires_grad() || is_known_clear(size == 0)) return size;
  return inlay::where(size == 0, x.norm(2, axes, keepdim), size);  // which has the cusp
}

}  // namespace inlay
