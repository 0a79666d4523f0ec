// Clipping gradients, and finding them by recomputation.
#include <unordered_set>

#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "inlay/training.h"
#include "ops/composing.h"
#include "ops/recomputing.h"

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

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double p, Caller caller) {
  const Scope scope("clip_grad_norm_", caller);
  if (!(max_norm >= 0 && p > 0)) fail("max_norm must be at least 0 and the order positive, not {} and {}", max_norm, p);
  const NoGrad no_grad;
  const Tensors gradients = gradients_of(parameters);
  if (gradients.empty()) return zeros({});
  Tensors norms;
  for (const Tensor& gradient : gradients) norms.push_back(widened(gradient).norm(p).to(gradients[0].device()));
  Tensor total = stack(norms).norm(p);
  constexpr double margin = 1e-6;  // as in PyTorch
  const Tensor factor = (max_norm / (total + margin)).clamp_max(1);
  for (const Tensor& gradient : gradients) gradient.mul_(factor.to(gradient.device()));
  return total;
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
  return recomputed(outside, inputs, Reads::anything);
}

Tensor recompute(const std::function<Tensor(const Tensor&)>& f, const Tensor& input, Caller caller) {
  const Scope scope("recompute", caller, untraced);
  if (!f) fail("needs a function");
  return recompute([f](const Tensors& given) { return f(given[0]); }, Tensors{input});
}

}  // namespace inlay::nn
