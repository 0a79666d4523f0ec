// The further functions of one element, each with its gradient.
#include <cmath>
#include <limits>
#include <numbers>

#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/composing.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/complex_forms.h"
#include "ops/elementwise/unary_rules.h"
#include "ops/fused/under_mask.h"

namespace inlay::detail::methods {

using namespace core;
using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2;

namespace {

template <class Functor, Forward OfComplex>
Tensor real_or_complex(const Tensor& x) {
  if (!is_complex(x.dtype())) return map_inexact<Functor>(x);
  const Unrecorded unrecorded;
  return OfComplex(x);
}

// sqrt(1 - x^2), which does not cancel near 1.
Tensor other_side(const Tensor& x) { return ((1 - x) * (1 + x)).sqrt(); }

// sqrt(1 + x^2), which does not overflow.
Tensor hypotenuse(const Tensor& x) { return is_complex(x.dtype()) ? (1 + x * x).sqrt() : x.hypot(1); }

Tensor at_poles_of_gamma(const Tensor& x) { return (x <= 0) & (x == x.floor()); }
Tensor at_imaginary_unit(const Tensor& x) { return x * x == -1; }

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

Tensor Elementwise::ceil(Caller caller) const {
  const Scope scope("ceil", caller);
  return rounded<op::Ceil>(self(this));
}

Tensor Elementwise::trunc(Caller caller) const {
  const Scope scope("trunc", caller);
  return rounded<op::Trunc>(self(this));
}

Tensor Elementwise::round(int64_t decimals, Caller caller) const {
  const Tensor& x = self(this);
  return composed("round", caller, {&x}, [&] {
    if (decimals >= 0 && is_integer(x.dtype())) return round();
    require_floating(x, "the tensor");
    const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
    const Tensor wide = x.to(float64);
    if (decimals < 0) return absorbing_mul((wide / scale).round(), scale).to(x.dtype());
    const Tensor scaled = wide * scale;
    return inlay::where(scaled.abs() < 0x1p52, scaled.round() / scale, wide.detach()).to(x.dtype());
  });
}

Tensor Elementwise::frac(Caller caller) const {
  const Scope scope("frac", caller);
  require_floating(self(this), "the tensor");
  return elementwise(self(this), [](const Tensor& x) { return x - x.trunc(); });
}

Tensor Elementwise::square(Caller caller) const {
  const Scope scope("square", caller);
  return pow(2);
}

Tensor Elementwise::reciprocal(Caller caller) const {
  const Scope scope("reciprocal", caller);
  return elementwise(self(this), [](const Tensor& x) { return 1 / x; });
}

Tensor Elementwise::exp2(Caller caller) const {
  const Scope scope("exp2", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain(g, x.exp2() * ln2); };
  return with_rule_of_input(self(this), real_or_complex<op::Exp2, complex::exp2>, rule);
}

Tensor Elementwise::expm1(Caller caller) const {
  const Scope scope("expm1", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain(g, x.exp()); };
  return with_rule_of_input(self(this), real_or_complex<op::Expm1, complex::expm1>, rule);
}

Tensor Elementwise::log2(Caller caller) const {
  const Scope scope("log2", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain_inverse(widened(g) / ln2, x); };
  return with_rule_of_input(self(this), real_or_complex<op::Log2, complex::log2>, rule, at_zero);
}

Tensor Elementwise::log10(Caller caller) const {
  const Scope scope("log10", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain_inverse(widened(g) / ln10, x); };
  return with_rule_of_input(self(this), real_or_complex<op::Log10, complex::log10>, rule, at_zero);
}

Tensor Elementwise::tan(Caller caller) const {
  const Scope scope("tan", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain(g, 1 + x.tan().square()); };
  return with_rule_of_input(self(this), real_or_complex<op::Tan, complex::tan>, rule);
}

Tensor Elementwise::asin(Caller caller) const {
  const Scope scope("asin", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain_inverse(g, other_side(x)); };
  return with_rule_of_input(self(this), real_or_complex<op::Asin, complex::asin>, rule, at_unit);
}

Tensor Elementwise::acos(Caller caller) const {
  const Scope scope("acos", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain_inverse(g, -other_side(x)); };
  return with_rule_of_input(self(this), real_or_complex<op::Acos, complex::acos>, rule, at_unit);
}

Tensor Elementwise::atan(Caller caller) const {
  const Scope scope("atan", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain_inverse(g, 1 + x * x); };
  return with_rule_of_input(self(this), real_or_complex<op::Atan, complex::atan>, rule, at_imaginary_unit);
}

Tensor Elementwise::sinh(Caller caller) const {
  const Scope scope("sinh", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain(g, x.cosh()); };
  return with_rule_of_input(self(this), real_or_complex<op::Sinh, complex::sinh>, rule);
}

Tensor Elementwise::cosh(Caller caller) const {
  const Scope scope("cosh", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain(g, x.sinh()); };
  return with_rule_of_input(self(this), real_or_complex<op::Cosh, complex::cosh>, rule);
}

Tensor Elementwise::asinh(Caller caller) const {
  const Scope scope("asinh", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain_inverse(g, hypotenuse(x)); };
  return with_rule_of_input(self(this), real_or_complex<op::Asinh, complex::asinh>, rule, at_imaginary_unit);
}

Tensor Elementwise::acosh(Caller caller) const {
  const Scope scope("acosh", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) {
    const Tensor z = is_complex(x.dtype()) ? x : x.abs();  // as PyTorch has it below -1, where the value is NaN
    return chain_inverse(g, (z - 1).sqrt() * (z + 1).sqrt());
  };
  return with_rule_of_input(self(this), real_or_complex<op::Acosh, complex::acosh>, rule, at_unit);
}

Tensor Elementwise::atanh(Caller caller) const {
  const Scope scope("atanh", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain_inverse(g, (1 - x) * (1 + x)); };
  return with_rule_of_input(self(this), real_or_complex<op::Atanh, complex::atanh>, rule, at_unit);
}

Tensor Elementwise::erfc(Caller caller) const {
  const Scope scope("erfc", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain(g, -2 * inv_sqrtpi * (-(x * x)).exp()); };
  return with_rule_of_input(self(this), map_inexact<op::Erfc>, rule);
}

Tensor Elementwise::erfinv(Caller caller) const {
  const Scope scope("erfinv", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) {
    return chain(g, x.erfinv().square().exp() / (2 * inv_sqrtpi));
  };
  return with_rule_of_input(self(this), map_inexact<op::Erfinv>, rule, at_unit);
}

Tensor Elementwise::lgamma(Caller caller) const {
  const Scope scope("lgamma", caller);
  const Rule rule = [](const Tensor& g, const Tensor& x) { return chain(g, x.digamma()); };
  return with_rule_of_input(self(this), map_inexact<op::Lgamma>, rule, at_poles_of_gamma);
}

Tensor Elementwise::digamma(Caller caller) const {
  const Scope scope("digamma", caller);
  return polygamma(0);
}

Tensor Elementwise::polygamma(int64_t order, Caller caller) const {
  const Scope scope("polygamma", caller);
  constexpr int64_t highest = 100;
  if (order < 0 || order > highest) fail("the order must be from 0 to {}, not {}", highest, order);
  return elementwise(self(this), [order](const Tensor& x) { return polygamma_of(x, order); });
}

Tensor Elementwise::logit(std::optional<double> eps, Caller caller) const {
  const Scope scope("logit", caller);
  require_ordered(self(this));
  const Rule rule = [](const Tensor& g, const Tensor& x) {
    return chain_inverse(g, inlay::where((x < 0) | (x > 1), NAN, x * (1 - x)));
  };
  const Poles poles = [](const Tensor& x) { return (x == 0) | (x == 1); };
  if (!eps || *eps < 0) return with_rule_of_input(self(this), log_odds, rule, poles);
  // In a half type, 1 - eps would round to 1.
  const DType dtype = inexact_dtype(self(this).dtype());
  return with_rule_of_input(self(this).to(computed(dtype)).clamp(*eps, 1 - *eps), log_odds, rule, poles).to(dtype);
}

Tensor Elementwise::signbit(Caller caller) const {
  const Scope scope("signbit", caller);
  require_ordered(self(this));
  return elementwise(self(this), [](const Tensor& x) {
    if (!is_floating_point(x.dtype())) return x < 0;
    return map<op::CopySign>({Scalar(1), x}, computed(x.dtype())) < 0;
  });
}

Tensor Elementwise::nan_to_num(double nan, std::optional<double> posinf, std::optional<double> neginf,
                               Caller caller) const {
  const Tensor& given = self(this);
  return composed("nan_to_num", caller, {&given}, [&] {
    if (!is_differentiable(given.dtype())) return given.clone();
    require_computable(given.dtype());
    const auto replace = [&](const Tensor& x) { return with_finite_numbers(x, nan, posinf, neginf); };
    if (!is_complex(given.dtype())) return elementwise(given, replace);
    Tensor out = empty_like(given);
    out.real().copy_(replace(given.real()));
    out.imag().copy_(replace(given.imag()));
    return out;
  });
}

}  // namespace inlay::detail::methods
