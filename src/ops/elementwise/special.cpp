// The further functions of one element that need more than the table can say.
#include <cmath>

#include "ops/elementwise/derivatives.h"
#include "ops/elementwise/slopes.h"

namespace inlay {

using namespace core;

namespace {

Tensor polygamma_of(const Tensor& x, int64_t order) {
  Tensor out = map<op::Polygamma>({x, Scalar(order)}, inexact_dtype(x.dtype()));
  if (Record record{out, {x}}) {
    const Saved saved = record.save(x);
    const auto rule = [=](Backward& b) { b.give(0, chain(b.grad(), polygamma_of(widened(saved.get()), order + 1))); };
    record(with_poles(rule, [saved] { return at_poles_of_gamma(saved.get()); }));
  }
  return out;
}

Tensor log_odds(const Tensor& given) {
  const Unrecorded unrecorded;
  const DType dtype = inexact_dtype(given.dtype());
  const Tensor x = given.to(computed(dtype));
  const Tensor is_near_half = (x - 0.5).abs() < 0.25;  // where the ratio would round the digits away
  return inlay::where(is_near_half, ((2 * x - 1) / (1 - x)).log1p(), (x / (1 - x)).log()).to(dtype);
}

double largest_finite(DType dtype) {
  const int top_exponent = dtype == float64 ? 1023 : (dtype == float16 ? 15 : 127);
  return std::ldexp(2 - std::ldexp(1.0, 1 - digits_of(dtype)), top_exponent);
}

Tensor with_finite_numbers(const Tensor& x, double nan, std::optional<double> posinf, std::optional<double> neginf) {
  const double largest = largest_finite(x.dtype());
  const Tensor without_nans = inlay::where(x.isnan(), nan, x);
  const Tensor without_high = inlay::where(x == INFINITY, posinf.value_or(largest), without_nans);
  return inlay::where(x == -INFINITY, neginf.value_or(-largest), without_high);
}

}  // namespace

Tensor core::op_round(const Tensor& x, int64_t decimals) {
  if (decimals >= 0 && is_integer(x.dtype())) return x.round();
  if (is_complex(x.dtype())) return make_complex(x.real().round(decimals), x.imag().round(decimals));
  require_floating(x, "the tensor");
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Tensor wide = x.to(float64);
  if (decimals < 0) return absorbing_mul((wide / scale).round(), scale).to(x.dtype());
  const Tensor scaled = wide * scale;
  return where(scaled.abs() < 0x1p52, scaled.round() / scale, wide.detach()).to(x.dtype());
}

Tensor core::op_frac(const Tensor& x) {
  require_floating(x, "the tensor");
  return x - x.trunc();
}

Tensor core::op_polygamma(int64_t order, const Tensor& x) {
  constexpr int64_t highest = 100;
  if (order < 0 || order > highest) fail("the order must be from 0 to {}, not {}", highest, order);
  return polygamma_of(x, order);
}

Tensor core::op_logit(const Tensor& x, std::optional<double> eps) {
  static constexpr Unary unary = {
      .value = log_odds,
      .keeps = Keeps::input,
      .gradient = [](const Tensor& g,
                     const Tensor& p) { return chain_inverse(g, where((p < 0) | (p > 1), NAN, p * (1 - p))); },
      .poles = [](const Tensor& p) { return (p == 0) | (p == 1); }};
  require_ordered(x);
  if (!eps || *eps < 0) return unary(x);
  // In a half type, 1 - eps would round to 1.
  const DType dtype = inexact_dtype(x.dtype());
  return unary(x.to(computed(dtype)).clamp(*eps, 1 - *eps)).to(dtype);
}

Tensor core::op_signbit(const Tensor& x) {
  require_ordered(x);
  if (!is_floating_point(x.dtype())) return x < 0;
  return map<op::CopySign>({Scalar(1), x}, computed(x.dtype())) < 0;
}

Tensor core::op_nan_to_num(const Tensor& x, double nan, std::optional<double> posinf, std::optional<double> neginf) {
  if (!is_differentiable(x.dtype())) return x.clone();
  require_computable(x.dtype());
  if (!is_complex(x.dtype())) return with_finite_numbers(x, nan, posinf, neginf);
  return make_complex(with_finite_numbers(x.real(), nan, posinf, neginf),
                      with_finite_numbers(x.imag(), nan, posinf, neginf));
}

}  // namespace inlay
