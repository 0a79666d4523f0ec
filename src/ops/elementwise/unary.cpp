// The usual functions of one element, each with its gradient.
#include <numbers>

#include "inlay/elementwise.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/unary_rules.h"
#include "ops/fused/temporaries.h"
#include "ops/fused/under_mask.h"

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

Tensor rectified(const Tensor& x) {
  Tensor out = map<op::Maximum>({x, Scalar(0)}, x.dtype());
  if (Record record{out, {x}}) {
    record([saved = record.save(out)](Backward& b) {
      const Tensor y = b.result(saved);
      b.give(0, can_use_kernel(b) ? gradient_by_kernel(op_of<op::ReluGrad>, b, y) : where(y <= 0, 0, b.grad()));
    });
  }
  return out;
}

// Not y * (1 - y), which is 0 once y has rounded to 1.
Tensor sigmoid_slope(const Tensor& x) { return sigmoid(x) * sigmoid(-x); }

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

}  // namespace

Tensor neg(const Tensor& x, Caller caller) {
  const Scope scope("neg", caller);
  return with_linear_rule(x, map_exact<op::Neg>, neg);
}

#pragma GCC visibility push(default)  // g++ does not give a hidden friend its class's visibility
Tensor operator-(Operand a) {
  const Temporary temporary(a);
  return neg(a.tensor(), a.caller());
}
#pragma GCC visibility pop

Tensor conj(const Tensor& z, Caller caller) {
  const Scope scope("conj", caller);
  if (!is_complex(z.dtype())) return z;
  return with_linear_rule(z, map_exact<op::Conj>, conj);
}

Tensor abs(const Tensor& x, Caller caller) {
  const Scope scope("abs", caller);
  if (is_complex(x.dtype())) return elementwise(x, modulus);
  return with_rule_of_input(x, magnitude, [](const Tensor& g, const Tensor& in) { return chain(g, sign(in)); });
}

Tensor sign(const Tensor& x, Caller caller) {
  const Scope scope("sign", caller);
  if (x.dtype() == bool_) return x.clone();
  return with_linear_rule(x, map_exact<op::Sign>, no_slope);
}

Tensor floor(const Tensor& x, Caller caller) {
  const Scope scope("floor", caller);
  return rounded<op::Floor>(x);
}

Tensor round(const Tensor& x, Caller caller) {
  const Scope scope("round", caller);
  return rounded<op::Round>(x);
}

Tensor exp(const Tensor& x, Caller caller) {
  const Scope scope("exp", caller);
  const Rule rule = [](const Tensor& g, const Tensor& y) { return chain(g, y); };
  return with_rule_of_result(x, map_inexact<op::Exp>, exp, rule);
}

Tensor log(const Tensor& x, Caller caller) {
  const Scope scope("log", caller);
  const Rule rule = [](const Tensor& g, const Tensor& in) { return chain_inverse(g, in); };
  return with_rule_of_input(x, map_inexact<op::Log>, rule, at_zero);
}

Tensor log1p(const Tensor& x, Caller caller) {
  const Scope scope("log1p", caller);
  const Rule rule = [](const Tensor& g, const Tensor& in) { return chain_inverse(g, 1 + in); };
  return with_rule_of_input(x, map_inexact<op::Log1p>, rule, [](const Tensor& in) { return in == -1; });
}

Tensor sqrt(const Tensor& x, Caller caller) {
  const Scope scope("sqrt", caller);
  const Rule rule = [](const Tensor& g, const Tensor& y) { return chain_inverse(g, 2 * y); };
  return with_rule_of_result(x, map_inexact<op::Sqrt>, sqrt, rule, at_zero);
}

Tensor rsqrt(const Tensor& x, Caller caller) {
  const Scope scope("rsqrt", caller);
  // One factor at a time, since y^3 may overflow where g * y^3 does not.
  const Rule rule = [](const Tensor& g, const Tensor& y) { return chain(chain(chain(g, -0.5 * y), y), y); };
  return with_rule_of_result(x, map_inexact<op::Rsqrt>, rsqrt, rule, [](const Tensor& y) { return ~isfinite(y); });
}

Tensor sin(const Tensor& x, Caller caller) {
  const Scope scope("sin", caller);
  const Rule rule = [](const Tensor& g, const Tensor& in) { return chain(g, cos(in)); };
  return with_rule_of_input(x, map_inexact<op::Sin>, rule);
}

Tensor cos(const Tensor& x, Caller caller) {
  const Scope scope("cos", caller);
  const Rule rule = [](const Tensor& g, const Tensor& in) { return chain(g, -sin(in)); };
  return with_rule_of_input(x, map_inexact<op::Cos>, rule);
}

Tensor tanh(const Tensor& x, Caller caller) {
  const Scope scope("tanh", caller);
  const Rule rule = [](const Tensor& g, const Tensor& in) { return chain(g, 4 * sigmoid_slope(in + in)); };
  return with_rule_of_input(x, map_inexact<op::Tanh>, rule, op_of<op::TanhGrad>);
}

Tensor sigmoid(const Tensor& x, Caller caller) {
  const Scope scope("sigmoid", caller);
  const Rule rule = [](const Tensor& g, const Tensor& in) { return chain(g, sigmoid_slope(in)); };
  return with_rule_of_input(x, map_inexact<op::Sigmoid>, rule, op_of<op::SigmoidGrad>);
}

Tensor erf(const Tensor& x, Caller caller) {
  const Scope scope("erf", caller);
  const Rule rule = [](const Tensor& g, const Tensor& in) {
    return chain(g, 2 * std::numbers::inv_sqrtpi * exp(-(in * in)));
  };
  return with_rule_of_input(x, map_inexact<op::Erf>, rule);
}

Tensor relu(const Tensor& x, Caller caller) {
  const Scope scope("relu", caller);
  return elementwise(x, rectified);
}

Tensor gelu(const Tensor& x, Approximate approximate, Caller caller) {
  const Scope scope("gelu", caller);
  using op::Gelu, op::GeluGrad, op::NormalCurve, op::TanhCurve;
  if (approximate == Approximate::tanh)
    return with_rule_of_input(x, map_inexact<Gelu<TanhCurve>>, tanh_gelu_rule, op_of<GeluGrad<TanhCurve>>);
  return with_rule_of_input(x, map_inexact<Gelu<NormalCurve>>, gelu_rule, op_of<GeluGrad<NormalCurve>>);
}

}  // namespace inlay
