// Clipping gradients, and finding them by recomputation.
#include <unordered_set>

#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "inlay/training.h"
#include "ops/composing.h"
#include "ops/recomputing.h"
#include "ops/reduction/scaling.h"

namespace inlay::nn {

using namespace core;

namespace {

// Each once, and ready to be written, so that a lack of memory changes none.
Tensors gradients_of(const Tensors& parameters) {
  std::unordered_set<const Impl*> seen;
  Tensors gradients;
  for (const Tensor& parameter : parameters) {
    if (!parameter.grad().defined() || !seen.insert(&impl(parameter)).second) continue;
    gradients.push_back(parameter.grad());
    require_writable(impl(gradients.back()));
    impl(gradients.back()).prepare_write();
  }
  return gradients;
}

// each(gradient) for all, as one vector.
template <class Each>
Tensor gathered(const Tensors& gradients, const Each& each) {
  Tensors numbers;
  for (const Tensor& gradient : gradients) numbers.push_back(each(widened(gradient)).to(gradients[0].device()));
  return stack(numbers);
}

void multiply_all(const Tensors& gradients, const Tensor& factor) {
  for (const Tensor& gradient : gradients) gradient.mul_(factor.to(gradient.device()));
}

// For a norm that may not fit, or whose inverse may not. See Note [Scaling].
Tensor clip_scaled(const Tensors& gradients, double max_norm, double p, double margin) {
  const Tensor largest = gathered(gradients, [](const Tensor& g) { return largest_part(g, {}).squeeze(); }).amax();
  constexpr int exponent_beyond_float16 = 16;
  const Scaling scaling(largest, -exponent_limit(largest.dtype()), exponent_beyond_float16);
  const Tensor unit = scaling.applied(ones_like(largest));
  const Tensor size = gathered(gradients, [&](const Tensor& g) { return (g * unit.to(g.device())).norm(p); }).norm(p);
  const Tensor factor = max_norm / (size + margin * unit);
  const Tensor is_short = factor * unit >= 1;
  multiply_all(gradients, where(is_short, 1, unit));
  multiply_all(gradients, where(is_short, 1, factor));
  return size / unit;
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double p, Caller caller) {
  const Scope scope("clip_grad_norm_", caller);
  if (!(max_norm >= 0 && p > 0)) fail("max_norm must be at least 0 and the order positive, not {} and {}", max_norm, p);
  const NoGrad no_grad;
  const Tensors gradients = gradients_of(parameters);
  if (gradients.empty()) return zeros({});
  // As in PyTorch, but a small limit has a small margin.
  const double margin = 1e-6 * (max_norm > 0 ? std::min(max_norm, 1.0) : 1);
  if (can_peek(gradients[0])) {
    Tensor total = gathered(gradients, [&](const Tensor& g) { return g.norm(p); }).norm(p);
    if (is_known_moderate(total + margin)) {
      multiply_all(gradients, (max_norm / (total + margin)).clamp_max(1));
      return total;
    }
  }
  return clip_scaled(gradients, max_norm, p, margin);
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double limit, Caller caller) {
  const Scope scope("clip_grad_value_", caller);
  if (!(limit >= 0)) fail("the limit must be at least 0, not {}", limit);
  const NoGrad no_grad;
  const Tensors gradients = gradients_of(parameters);
  for (const Tensor& gradient : gradients) require_ordered(gradient);
  for (const Tensor& gradient : gradients) gradient.clamp_(-limit, limit);
}

Tensor recompute(const std::function<Tensor(const std::vector<Tensor>&)>& f, const std::vector<Tensor>& inputs,
                 Caller caller) {
  const Scope scope("recompute", caller);
  if (!f) fail("needs a function");
  const auto outside = [f](const Tensors& given) {
    const OutsideScope users_code;
    return f(given);
  };
  if (is_dry_run()) return outside(inputs);  // it has no memory to save, and follows the sizes of these very tensors
  return recomputed(outside, inputs, Reads::anything);
}

Tensor recompute(const std::function<Tensor(const Tensor&)>& f, const Tensor& input, Caller caller) {
  const Scope scope("recompute", caller, untraced);
  if (!f) fail("needs a function");
  return recompute([f](const Tensors& given) { return f(given[0]); }, Tensors{input});
}

}  // namespace inlay::nn
