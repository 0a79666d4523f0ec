// The losses of inlay::nn that compare two tensors element by element.
#include "inlay/functional.h"
#include "ops/composing.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/binary_rules.h"

namespace inlay::nn {

using namespace core;

namespace {

// `each` gives the loss of every element, from two tensors in one dtype that is not a half type.
template <class Each>
Tensor loss(const char* name, Caller caller, const Tensor& x, const Tensor& target, std::string_view reduction,
            const Each& each) {
  return composed(name, caller, {&x, &target}, [&] {
    require_floating(x, "the input");
    require_ordered(target);
    if (x.shape() != target.shape())
      fail("the input's shape, {}, must be the target's, {}; use reshape() or expand()", x.shape(), target.shape());
    if (reduction != "mean" && reduction != "sum" && reduction != "none")
      fail(R"(the reduction must be "mean", "sum" or "none", not "{}")", reduction);
    const DType dtype = promote_types(x.dtype(), target.dtype());
    const auto losses = [&] { return each(x.to(computed(dtype)), target.to(computed(dtype))); };
    if (reduction == "none") return losses().to(dtype);
    return (reduction == "mean" ? losses().mean() : losses().sum()).to(dtype);
  });
}

Tensor checked_weight(const Tensor& weight, const Tensor& x) {
  if (!broadcasts_to(weight.shape(), x.shape()))
    fail("a weight of shape {} does not broadcast to {}", weight.shape(), x.shape());
  return weight;
}

Tensor weighted(Tensor losses, const Tensor& weight) {
  return weight.defined() ? absorbing_mul(checked_weight(weight, losses), losses) : losses;
}

// Quadratic up to `delta`, and then linear.
Tensor huber_terms(const Tensor& gap, double delta) {
  return where(abs(gap) < delta, 0.5 * gap * gap, delta * (abs(gap) - 0.5 * delta));
}

Tensor bounded_log(const Tensor& logarithm) { return logarithm.clamp_min(-100); }

// Its slope is bounded too, but is not 0 where the logarithm is, so that a wholly wrong guess is still corrected.
Tensor surprise(const Tensor& guess, const Tensor& truth) {
  const Tensor losses = [&] {
    const Unrecorded unrecorded;
    return -(truth * bounded_log(log(guess)) + (1 - truth) * bounded_log(log1p(-guess)));
  }();
  return with_rules(
      losses, guess, truth,
      [](const Tensor& g, const Tensor& p, const Tensor& y) {
        return chain(g, (p - y) / (p * (1 - p)).clamp_min(1e-12));
      },
      [](const Tensor& g, const Tensor& p, const Tensor& /*y*/) {
        return chain(g, bounded_log(log1p(-p)) - bounded_log(log(p)));
      });
}

}  // namespace

Tensor mse_loss(const Tensor& x, const Tensor& target, std::string_view reduction, Caller caller) {
  return loss("mse_loss", caller, x, target, reduction, [](const Tensor& a, const Tensor& b) { return pow(a - b, 2); });
}

Tensor l1_loss(const Tensor& x, const Tensor& target, std::string_view reduction, Caller caller) {
  return loss("l1_loss", caller, x, target, reduction, [](const Tensor& a, const Tensor& b) { return abs(a - b); });
}

Tensor smooth_l1_loss(const Tensor& x, const Tensor& target, std::string_view reduction, double beta, Caller caller) {
  return loss("smooth_l1_loss", caller, x, target, reduction, [=](const Tensor& a, const Tensor& b) {
    if (!(beta >= 0)) fail("beta must be at least 0, not {}", beta);
    return beta == 0 ? abs(a - b) : huber_terms(a - b, beta) / beta;
  });
}

Tensor huber_loss(const Tensor& x, const Tensor& target, std::string_view reduction, double delta, Caller caller) {
  return loss("huber_loss", caller, x, target, reduction, [=](const Tensor& a, const Tensor& b) {
    if (!(delta > 0)) fail("delta must be positive, not {}", delta);
    return huber_terms(a - b, delta);
  });
}

Tensor binary_cross_entropy(const Tensor& x, const Tensor& target, const Tensor& weight, std::string_view reduction,
                            Caller caller) {
  return loss("binary_cross_entropy", caller, x, target, reduction, [&](const Tensor& p, const Tensor& y) {
    require_none(~((p >= 0) & (p <= 1)),
                 "element {} of the input is not from 0 to 1; for logits, use binary_cross_entropy_with_logits");
    return weighted(surprise(p, y), weight);
  });
}

Tensor binary_cross_entropy_with_logits(const Tensor& x, const Tensor& target, const Tensor& weight,
                                        std::string_view reduction, const Tensor& pos_weight, Caller caller) {
  return loss("binary_cross_entropy_with_logits", caller, x, target, reduction,
              [&](const Tensor& logit, const Tensor& y) {
                // A side that has no probability adds nothing, even if the logit is infinite.
                const Tensor positive = pos_weight.defined() ? y * checked_weight(pos_weight, y) : y;
                return weighted(
                    -(absorbing_mul(positive, logsigmoid(logit)) + absorbing_mul(1 - y, logsigmoid(-logit))), weight);
              });
}

Tensor kl_div(const Tensor& x, const Tensor& target, std::string_view reduction, bool log_target, Caller caller) {
  const auto each = [&](const Tensor& guess, const Tensor& y) {
    const Tensor terms = log_target ? absorbing_mul(exp(y), y - guess) : y.xlogy(y) - absorbing_mul(y, guess);
    return reduction == "batchmean" && guess.dim() > 0 ? terms / guess.size(0) : terms;
  };
  return loss("kl_div", caller, x, target, reduction == "batchmean" ? "sum" : reduction, each);
}

}  // namespace inlay::nn
