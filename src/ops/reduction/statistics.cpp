// var, std, cov, logsumexp, and the sums that leave NaNs out.
#include "ops/reduction/statistics.h"

#include <cmath>
#include <limits>

#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/reduction/norms.h"
#include "ops/reduction/reducing.h"
#include "ops/reduction/scaling.h"

namespace inlay {

using namespace core;

Tensor core::deviations(const Tensor& x, const Axes& axes, double unit) {
  impl(x).storage->complete();  // it is read two or three times
  const Tensor scaled = widened(x) * unit;
  if (scaled.dtype() == float32 && !scaled.requires_grad() && traits_of(x).sums_in_float64) {
    // One pass gives the mean and what rounding it leaves behind.
    const Reducing reducing(x, axes, true);
    const Tensor mean = reducing.sum(x, float64, static_cast<double>(reducing.count) / unit);
    const Tensor rounded = mean.to(float32);
    return scaled - rounded - (mean - rounded).to(float32);
  }
  const Tensor rough = scaled - scaled.mean(axes, true);
  return rough - rough.mean(axes, true);  // what rounding the first mean left behind
}

Tensor core::at_most_one(const Tensor& cosines) { return cosines / cosines.detach().abs().clamp_min(1); }

namespace {

// A power of two near 1 / sqrt(divisor). In that unit the squares add up to about the variance, so none overflows
// unless the variance does.
double unit_for_squares(double divisor) { return std::ldexp(0.5, -std::ilogb(std::max(divisor, 1.0)) / 2); }

double divisor_of(const Reducing& reducing, const VarOptions& options) {
  const Scalar& correction = options.correction;
  if (correction.imag() != 0 || !std::isfinite(correction.real())) fail("the correction must be real and finite");
  return std::max(0.0, static_cast<double>(reducing.count) - correction.real());
}

// In float64. Not the root of the variance, which may overflow or vanish where this does not.
Tensor standard_deviation(const Tensor& x, const Axes& axes, const Reducing& reducing, double divisor) {
  const Unrecorded unrecorded;
  const double unit = unit_for_squares(divisor);
  const Tensor length = euclidean_length(deviations(x, axes, unit), axes, reducing);
  return length / (unit * std::sqrt(divisor));
}

Tensor variance(const Tensor& x, const Axes& axes, const Reducing& reducing, double divisor) {
  const Unrecorded unrecorded;
  const DType dtype = real_dtype(x.dtype());
  // In this unit, the squares for a variance near the least normal number lose as many digits as the count has.
  const double unit = unit_for_squares(divisor);
  const bool has_few = reducing.count <= 256;
  if (has_few || can_peek(x)) {
    const Tensor differences = deviations(x, axes, unit);
    Tensor plain = reducing.sum(differences * conj(differences), dtype, divisor * unit * unit);
    if (has_few || is_known_clear(plain < std::ldexp(divisor, -exponent_limit(dtype)))) return plain;
  }
  return standard_deviation(x, axes, reducing, divisor).square().to(dtype);
}

// One for each column, or undefined.
Tensor column_weights(const Tensor& given, const char* what, const Tensor& x) {
  if (!given.defined()) return given;
  if (given.dim() > 1 || given.numel() != x.size(1))
    fail("needs one of the {} for each of {} columns, but their shape is {}", what, x.size(1), given.shape());
  require_ordered(given);
  require_none(given < 0, "the weight or frequency of column {} is negative");
  return given.flatten().to(real_dtype(x.dtype()));
}

// A matrix with a row for each, in at least float32.
Tensor checked_variables(const Tensor& given) {
  if (given.dim() > 2) fail("takes a matrix with a row for each variable, but the shape is {}", given.shape());
  require_computable(given.dtype());
  return given.reshape(padded_to(given.shape(), 2)).to(computed(inexact_dtype(given.dtype())));
}

// Of rows whose squares can be added up. Either kind of weight may be undefined.
Tensor covariance(const Tensor& x, int64_t correction, const Tensor& counts, const Tensor& trust) {
  if (!counts.defined() && !trust.defined()) {
    const Tensor centred = deviations(x, 1, 0.5);
    const double divisor = std::max(0.0, static_cast<double>(x.size(1)) - static_cast<double>(correction));
    return centred.matmul(centred.adjoint()) / (divisor / 4);
  }
  Tensor shares = counts.defined() ? counts : trust;
  if (counts.defined() && trust.defined()) shares = counts * trust;
  const Tensor total = shares.sum();
  const Tensor rough = x - (x * shares).sum(1, true) / total;
  const Tensor centred = rough - (rough * shares).sum(1, true) / total;
  const Tensor divisor = trust.defined() ? total - correction * (shares * trust).sum() / total : total - correction;
  return centred.matmul((centred * shares).adjoint()) / divisor.clamp_min(0);
}

// For numbers whose scale makes no difference to the result.
Tensor near_one(const Tensor& x, const Axes& axes) { return Scaling(largest_part(x, axes), -16, 16).applied(x); }

Tensor scaled_covariance(const Tensor& x, int64_t correction, const Tensor& frequencies, const Tensor& weights) {
  if (frequencies.defined() && !is_integer(frequencies.dtype()))
    fail<DTypeError>("the frequencies must be integers, not {}", frequencies.dtype());
  const Tensor counts = column_weights(frequencies, "frequencies", x);
  const Tensor trust = weights.defined() ? near_one(column_weights(weights, "weights", x), 0) : weights;
  // Rows are only shrunk. The products of small ones vanish no sooner than their mean.
  const int limit = exponent_limit(x.dtype());
  const Scaling rows(largest_part(x, 1), -limit, limit / 3);
  const Tensor scaled = covariance(rows.applied(x), correction, counts, trust);
  return rows.is_needed() ? rows.undone(scaled) / rows.factors().t() : scaled;
}

// The largest element along the axes, or the nearest finite number: what to subtract so that exp cannot overflow.
Tensor shift_for_exp(const Tensor& x, const Axes& axes) {
  const Unrecorded unrecorded;
  const bool is_single = real_dtype(x.dtype()) == float32;
  const double largest = is_single ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  return clamp(real(x).amax(axes, true), -largest, largest);
}

Tensor log_sum_exp(const Tensor& given, const Axes& axes, bool keepdim, const Reducing& reducing) {
  const Unrecorded unrecorded;
  const DType dtype = inexact_dtype(given.dtype());
  if (reducing.count == 0) return full(reducing.shape, -INFINITY, {.dtype = dtype, .device = given.device()});
  impl(given).storage->complete();  // it is read twice
  const Tensor x = given.to(computed(dtype));
  const Tensor shift = shift_for_exp(x, axes);
  return log(exp(x - shift).sum(axes, keepdim)).add_(shift.reshape(reducing.shape)).to(dtype);
}

// Not exp(x - the result), since adding the shift has rounded the logarithm away.
Tensor shares_of_sum_exp(const Tensor& x, const Axes& axes) {
  if (x.numel() == 0) return x;
  const Tensor terms = exp(x - shift_for_exp(x, axes));
  return terms / terms.sum(axes, true);
}

}  // namespace

Tensor core::op_var(const Tensor& x, const Axes& axes, const VarOptions& options) {
  require_inexact(x);
  const Reducing reducing(x, axes, options.keepdim);
  const double divisor = divisor_of(reducing, options);
  Tensor out = variance(x, axes, reducing, divisor);
  if (Record record{out, {x}}) {
    record([x = record.save(x), kept = reducing.kept, axes, divisor](Backward& b) {
      constexpr double unit = 0.5;
      const Tensor factor = chain(b.grad().reshape(kept), 2 / (divisor * unit));
      b.give(0, chain(factor, deviations(x.get(), axes, unit).conj()));
    });
  }
  return out;
}

Tensor core::op_std(const Tensor& given, const Axes& axes, const VarOptions& options) {
  require_inexact(given);
  const Reducing reducing(given, axes, options.keepdim);
  const double divisor = divisor_of(reducing, options);
  Tensor out = standard_deviation(given, axes, reducing, divisor).to(real_dtype(given.dtype()));
  if (Record record{out, {given}}) {
    const Saved y = record.save(out);
    const auto rule = [saved = record.save(given), y, kept = reducing.kept, axes, options, divisor](Backward& b) {
      constexpr double unit = 0.5;
      const Tensor x = saved.get();
      const Tensor result = (is_half(x.dtype()) ? widened(x).std(axes, options) : b.result(y)).reshape(kept);
      const Tensor centred = deviations(x, axes, unit).conj();
      const Tensor scores = is_known_clear(result.isinf()) ? centred / inlay::where(result == 0, 1, result)
                                                           : over_norm(centred, 2, axes, least_norm(centred.dtype())) *
                                                                 (unit * std::sqrt(divisor));
      b.give(0, through_length(chain(b.grad(), 1 / (divisor * unit)), result, scores));
    };
    record(with_cusps(rule, [y] { return y.get() == 0; }));
  }
  return out;
}

Tensor core::op_logsumexp(const Tensor& x, const Axes& axes, bool keepdim) {
  const Reducing reducing(x, axes, keepdim);
  Tensor out = log_sum_exp(x, axes, keepdim, reducing);
  if (Record record{out, {x}}) {
    record([x = record.save(x), kept = reducing.kept, axes](Backward& b) {
      const Tensor grad = b.grad().reshape(kept);
      Tensor values = widened(x.get());
      // A row of minus infinities has shares of NaN. If it has no weight, they must not reach a second derivative.
      if (!Backward::first_order()) values = values.masked_fill((grad == 0) & (values == -INFINITY).all(axes, true), 0);
      b.give(0, chain(grad, shares_of_sum_exp(values, axes)));
    });
  }
  return out;
}

Tensor core::op_cov(const Tensor& x, int64_t correction, const Tensor& frequencies, const Tensor& weights) {
  return scaled_covariance(checked_variables(x), correction, frequencies, weights)
      .squeeze()
      .to(inexact_dtype(x.dtype()));
}

Tensor core::op_corrcoef(const Tensor& x) {
  const Tensor covariances = covariance(near_one(checked_variables(x), 1), 0, {}, {});
  const Tensor spreads = covariances.diagonal().real().sqrt();
  return at_most_one(covariances / spreads.unsqueeze(1) / spreads).squeeze().to(inexact_dtype(x.dtype()));
}

Tensor core::op_nanmean(const Tensor& x, const Axes& axes, bool keepdim) {
  require_inexact(x);
  const auto sums = [&](const Preparing& prepared) { return prepared(x).nansum(axes, keepdim); };
  return careful_mean(x.dtype(), sums, (~x.isnan()).sum(axes, keepdim));
}

Tensor core::op_trace(const Tensor& x) {
  if (x.dim() != 2) fail("takes a matrix, but the shape is {}; use diagonal and sum", x.shape());
  return x.diagonal().sum();
}

}  // namespace inlay
