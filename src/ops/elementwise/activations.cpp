// The activations of inlay::nn. Each keeps only its input for the gradient.
#include "ops/composing.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"

namespace inlay {

using namespace core;

namespace {

// `value` and `slope` are functions of a tensor that is not in a half type.
template <class Value, class Slope>
Tensor activation(const Tensor& x, const Value& value, const Slope& slope) {
  require_floating(x, "the input");
  Tensor out = [&] {
    const Unrecorded unrecorded;
    return value(widened(x)).to(x.dtype());
  }();
  if (Record record{out, {x}})
    record([slope, saved = record.save(x)](Backward& b) { b.give(0, chain(b.grad(), slope(widened(saved.get())))); });
  return out;
}

// log(1 + exp(x)).
Tensor soft_ramp(const Tensor& x) { return relu(x) + log1p(exp(-abs(x))); }

// Every gate is exactly 0 or 1 beyond this. As a factor, infinity would make NaN of that 0.
constexpr double saturated = 1000;

// 1 strictly between the two, and else 0.
Tensor is_between(const Tensor& x, double low, double high) { return (~((x <= low) | (x >= high))).to(x.dtype()); }

Tensor exponential_unit(const Tensor& x, double alpha, double scale) {
  return activation(
      x, [=](const Tensor& t) { return where(t > 0, t * scale, t.expm1() * (alpha * scale)); },
      [=](const Tensor& t) { return where(t > 0, scale, exp(t.clamp_max(0)) * (alpha * scale)); });
}

Tensor clamped(const Tensor& x, double low, double high) {
  if (!(low <= high)) fail("the lower bound, {}, is above the upper, {}", low, high);
  return activation(
      x, [=](const Tensor& t) { return t.clamp(low, high); },
      [=](const Tensor& t) { return is_between(t, low, high); });
}

}  // namespace

Tensor core::op_silu(const Tensor& x) {
  return activation(
      x, [](const Tensor& t) { return t.clamp_min(-saturated) * sigmoid(t); },
      [](const Tensor& t) { return sigmoid(t) * (1 + clamp(t, -saturated, saturated) * sigmoid(-t)); });
}

Tensor core::op_mish(const Tensor& x) {
  const auto slope = [](const Tensor& t) {
    const Tensor gate = tanh(nn::softplus(t, 1, INFINITY));
    return gate + clamp(t, -saturated, saturated) * sigmoid(t) * (1 - gate * gate);
  };
  return activation(
      x, [](const Tensor& t) { return t.clamp_min(-saturated) * tanh(soft_ramp(t)); }, slope);
}

Tensor core::op_softplus(const Tensor& x, double beta, double threshold) {
  const double linear_from = std::min(threshold, saturated);
  return activation(
      x, [=](const Tensor& t) { return where(t * beta > linear_from, t, soft_ramp(t * beta) / beta); },
      [=](const Tensor& t) { return where(t * beta > linear_from, 1, sigmoid(t * beta)); });
}

Tensor core::op_logsigmoid(const Tensor& x) {
  return activation(
      x, [](const Tensor& t) { return -soft_ramp(-t); }, [](const Tensor& t) { return sigmoid(-t); });
}

Tensor core::op_leaky_relu(const Tensor& x, double negative_slope) {
  return activation(
      x, [=](const Tensor& t) { return negative_slope == 0 ? relu(t) : where(t > 0, t, t * negative_slope); },
      [=](const Tensor& t) { return where(t > 0, 1, as_tensor(negative_slope, t.dtype())); });
}

Tensor core::op_elu(const Tensor& x, double alpha) { return exponential_unit(x, alpha, 1); }

Tensor core::op_selu(const Tensor& x) { return exponential_unit(x, 1.6732632423543772, 1.0507009873554805); }

Tensor core::op_hardtanh(const Tensor& x, double low, double high) { return clamped(x, low, high); }

Tensor core::op_hardsigmoid(const Tensor& x) {
  return activation(
      x, [](const Tensor& t) { return clamp(t + 3, 0, 6) / 6; },
      [](const Tensor& t) { return is_between(t, -3, 3) / 6; });
}

Tensor core::op_hardswish(const Tensor& x) {
  return activation(
      x, [](const Tensor& t) { return t.clamp_min(-3) * (clamp(t + 3, 0, 6) / 6); },
      [](const Tensor& t) { return where(t <= -3, 0, where(t >= 3, 1, t / 3 + 0.5)); });
}

Tensor core::op_glu(const Tensor& x, int64_t axis) {
  require_floating(x, "the input");
  const int64_t half = x.size(axis) / 2;
  if (x.size(axis) % 2 != 0) fail("axis {} of the shape {} cannot be halved", axis, x.shape());
  return (x.narrow(axis, 0, half) * sigmoid(widened(x.narrow(axis, half, half)))).to(x.dtype());
}

}  // namespace inlay
