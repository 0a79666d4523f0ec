// var and logsumexp.
#include "ops/reduction/statistics.h"

#include <cmath>
#include <limits>

#include "autograd/record.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/elementwise/absorbing.h"
#include "ops/reduction/reducing.h"

namespace inlay {

using namespace core;

Tensor core::deviations(const Tensor& x, const Axes& axes, double unit) {
  impl(x).storage->complete();  // it is read two or three times
  const Tensor scaled = widened(x) * unit;
  if (scaled.dtype() == float32 && !scaled.requires_grad() && is_cpu(x.device())) {
    // The CPU adds floats up in float64, so one pass gives the mean and what rounding it leaves behind.
    const Reducing reducing(x, axes, true);
    const Tensor mean = reducing.sum(x, float64, static_cast<double>(reducing.count) / unit);
    const Tensor rounded = mean.to(float32);
    return scaled - rounded - (mean - rounded).to(float32);
  }
  const Tensor rough = scaled - scaled.mean(axes, true);
  return rough - rough.mean(axes, true);  // what rounding the first mean left behind
}

namespace {

// A power of two near 1 / sqrt(divisor). In that unit the squares add up to about the variance, so none overflows
// unless the variance does.
double unit_for_squares(double divisor) { return std::ldexp(0.5, -std::ilogb(std::max(divisor, 1.0)) / 2); }

Tensor variance(const Tensor& x, const Axes& axes, const Reducing& reducing, double divisor) {
  const Unrecorded unrecorded;
  const double unit = unit_for_squares(divisor);
  const Tensor differences = deviations(x, axes, unit);
  return reducing.sum(differences * conj(differences), real_dtype(x.dtype()), divisor * unit * unit);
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

Tensor Tensor::var(const Axes& axes, const VarOptions& options, Caller caller) const {
  const Scope scope("var", caller);
  require_inexact(*this);
  const Reducing reducing(*this, axes, options.keepdim);
  const double divisor = std::max(0.0, static_cast<double>(reducing.count) - static_cast<double>(options.correction));
  Tensor out = variance(*this, axes, reducing, divisor);
  if (Record record{out, {*this}}) {
    record([x = record.save(*this), kept = reducing.kept, axes, divisor](Backward& b) {
      constexpr double unit = 0.5;
      const Tensor factor = chain(b.grad().reshape(kept), 2 / (divisor * unit));
      b.give(0, chain(factor, conj(deviations(x.get(), axes, unit))));
    });
  }
  return out;
}

Tensor Tensor::logsumexp(const Axes& axes, bool keepdim, Caller caller) const {
  const Scope scope("logsumexp", caller);
  const Reducing reducing(*this, axes, keepdim);
  Tensor out = log_sum_exp(*this, axes, keepdim, reducing);
  if (Record record{out, {*this}}) {
    record([x = record.save(*this), kept = reducing.kept, axes](Backward& b) {
      b.give(0, chain(b.grad().reshape(kept), shares_of_sum_exp(widened(x.get()), axes)));
    });
  }
  return out;
}

}  // namespace inlay
