// The usual functions of one element that need more than the table can say.
#include <numbers>

#include "ops/elementwise/derivatives.h"
#include "ops/elementwise/slopes.h"

namespace inlay {

using namespace core;

namespace {

Tensor magnitude(const Tensor& x) {
  require_arithmetic({x}, x.dtype(), op::Abs::kinds);
  return map(op_of<op::Abs>, {x}, x.dtype(), real_dtype(x.dtype()));
}

Tensor modulus(const Tensor& z) {
  Tensor out = magnitude(z);
  if (Record record{out, {z}}) {
    const Saved saved = record.save(z);
    const auto rule = [saved](Backward& b) {
      b.give(0, chain(b.grad(), absorbing_div(conj(saved.get()), abs(saved.get()))));
    };
    record(with_cusps(rule, [saved] { return saved.get() == 0; }));
  }
  return out;
}

// The parts are first divided by the larger, so that the length neither overflows nor loses digits. That changes no
// derivative, since the direction does not depend on the scale.
Tensor direction(const Tensor& z) {
  const Tensor largest = maximum(z.detach().real().abs(), z.detach().imag().abs());
  const Tensor is_zero = largest == 0;
  const auto scaled = [&](const Tensor& part) {
    return where(part.isinf(), part.detach().sign(), part / largest.masked_fill(is_zero, 1));
  };
  const Tensor x = scaled(z.real()).masked_fill(is_zero, 1);
  const Tensor y = scaled(z.imag());
  const Tensor length = hypot(x, y);
  return make_complex(x / length, y / length).masked_fill(is_zero, 0);
}

// Beyond this both forms have a slope of exactly 0 or 1, and powers of x could overflow.
Tensor short_of_saturation(const Tensor& x) { return clamp(x, -50, 50); }

Tensor gelu_rule(const Tensor& g, const Tensor& given) {
  const Tensor x = short_of_saturation(given);
  const Tensor cdf = (1 + erf(x / std::numbers::sqrt2)) / 2;
  const Tensor density = exp(x * x / -2) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return chain(g, cdf + absorbing_mul(density, x));
}

Tensor tanh_gelu_rule(const Tensor& g, const Tensor& given) {
  using Curve = op::TanhCurve;
  const Tensor x = short_of_saturation(given);
  const Tensor square = x * x;
  const Tensor inner = x * (Curve::linear + Curve::cubic * square);
  const Tensor x_times_inner_slope = x * (Curve::linear + 3 * Curve::cubic * square);
  return chain(g, sigmoid(inner) + absorbing_mul(sigmoid_slope(inner), x_times_inner_slope));
}

template <class Functor>
Tensor mapped(const Tensor& x) {
  return map(op_of<Functor>, {x}, Dtypes::promoted);
}

template <class Curve>
constexpr Unary gelu_with(Tensor (*gradient)(const Tensor& g, const Tensor& x)) {
  const auto value = [](const Tensor& x) { return map(op_of<op::Gelu<Curve>>, {x}, Dtypes::inexact); };
  return {value, Keeps::input, gradient, nullptr, op_of<op::GeluGrad<Curve>>};
}

}  // namespace

Tensor core::op_conj(const Tensor& z) {
  static constexpr Unary unary = {mapped<op::Conj>, Keeps::nothing,
                                  [](const Tensor& g, const Tensor&) { return conj(g); }};
  return is_complex(z.dtype()) ? unary(z) : z;
}

Tensor core::op_abs(const Tensor& x) {
  static constexpr Unary unary = {magnitude, Keeps::input,
                                  [](const Tensor& g, const Tensor& in) { return chain(g, sign(in)); }};
  return is_complex(x.dtype()) ? modulus(x) : unary(x);
}

Tensor core::op_sign(const Tensor& x) {
  static constexpr Unary unary = {mapped<op::Sign>, Keeps::nothing,
                                  [](const Tensor& g, const Tensor&) { return zeros_like(g); }};
  if (is_complex(x.dtype())) return direction(x);
  return x.dtype() == bool_ ? x.clone() : unary(x);
}

Tensor core::op_angle(const Tensor& z) {
  if (is_complex(z.dtype())) return atan2(z.imag(), z.real());
  require_computable(z.dtype());
  return z.to(inexact_dtype(z.dtype())).sign().clamp_max(0).abs() * std::numbers::pi;
}

// It keeps its result in every dtype, which the next layer keeps anyway.
Tensor core::op_relu(const Tensor& x) {
  Tensor out = map<op::Maximum>({x, Scalar(0)}, x.dtype());
  if (Record record{out, {x}}) {
    record([saved = record.save(out)](Backward& b) {
      const Tensor y = b.result(saved);
      b.give(0, can_use_functor(b) ? gradient_by_functor(op_of<op::ReluGrad>, b, y) : where(y <= 0, 0, b.grad()));
    });
  }
  return out;
}

Tensor core::op_gelu(const Tensor& x, Approximate approximate) {
  static constexpr Unary exact = gelu_with<op::NormalCurve>(gelu_rule);
  static constexpr Unary by_tanh = gelu_with<op::TanhCurve>(tanh_gelu_rule);
  if (approximate == "none") return exact(x);
  if (approximate != "tanh")
    fail(R"(the approximation must be "none" or "tanh", not "{}")", std::string_view(approximate));
  return by_tanh(x);
}

}  // namespace inlay
