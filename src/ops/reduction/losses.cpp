// The losses of inlay::nn that compare two tensors element by element.
#include "ops/composing.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/derivatives.h"
#include "ops/for_proxies.h"
#include "ops/reduction/scaling.h"

namespace inlay {

using namespace core;

namespace {

// `each` gives the loss of every element, from two tensors in one dtype that is not a half type.
template <class Each>
Tensor loss(const Tensor& x, const Tensor& target, std::string_view reduction, const Each& each) {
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
}

// For one whose mean may fit although a term does not. each(gap, unit) gives the losses times unit^2, from the
// differences times the unit.
template <class Each>
Tensor loss_of_gaps(const Tensor& x, const Tensor& target, std::string_view reduction, const Each& each) {
  if (reduction != "mean")
    return loss(x, target, reduction, [&](const Tensor& a, const Tensor& b) { return each(a - b, 1); });
  // The mean is taken here, and is the one element of a loss with no reduction.
  return loss(x, target, "none", [&](const Tensor& a, const Tensor& b) {
    constexpr double unit = 0x1p-32;
    const Tensor plain = each(a - b, 1).mean();
    return unless_overflowed(plain, [&] { return each(a * unit - b * unit, unit).mean() / (unit * unit); });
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

Tensor times(Tensor losses, double unit) { return unit == 1 ? losses : std::move(losses) * unit; }

Tensor bounded_log(const Tensor& logarithm) { return logarithm.clamp_min(-100); }

// Its slope is bounded too, but is not 0 where the logarithm is, so that a wholly wrong guess is still corrected.
Tensor surprise(const Tensor& guess, const Tensor& truth) {
  const auto again = [](const Tensor& a, const Operand& b) { return surprise(a, b.tensor()); };
  if (has_proxy(guess, truth)) return elementwise_of_proxies(again, guess, truth);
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

Tensor core::op_mse_loss(const Tensor& x, const Tensor& target, LossReduction reduction) {
  return loss_of_gaps(x, target, reduction, [](Tensor gap, double /*unit*/) { return pow(std::move(gap), 2); });
}

Tensor core::op_l1_loss(const Tensor& x, const Tensor& target, LossReduction reduction) {
  return loss_of_gaps(x, target, reduction, [](const Tensor& gap, double unit) { return times(abs(gap), unit); });
}

Tensor core::op_smooth_l1_loss(const Tensor& x, const Tensor& target, LossReduction reduction, double beta) {
  return loss_of_gaps(x, target, reduction, [=](const Tensor& gap, double unit) {
    if (!(beta >= 0)) fail("beta must be at least 0, not {}", beta);
    const double bend = beta * unit;
    return times(beta == 0 ? abs(gap) : where(abs(gap) < bend, 0.5 * gap * (gap / bend), abs(gap) - 0.5 * bend), unit);
  });
}

Tensor core::op_huber_loss(const Tensor& x, const Tensor& target, LossReduction reduction, double delta) {
  return loss_of_gaps(x, target, reduction, [=](const Tensor& gap, double unit) {
    if (!(delta > 0)) fail("delta must be positive, not {}", delta);
    const double bend = delta * unit;
    return where(abs(gap) < bend, 0.5 * gap * gap, bend * (abs(gap) - 0.5 * bend));
  });
}

Tensor core::op_binary_cross_entropy(const Tensor& x, const Tensor& target, const Tensor& weight,
                                     LossReduction reduction) {
  return loss(x, target, reduction, [&](const Tensor& p, const Tensor& y) {
    require_none(~((p >= 0) & (p <= 1)),
                 "element {} of the input is not from 0 to 1; for logits, use binary_cross_entropy_with_logits");
    return weighted(surprise(p, y), weight);
  });
}

Tensor core::op_binary_cross_entropy_with_logits(const Tensor& x, const Tensor& target, const Tensor& weight,
                                                 LossReduction reduction, const Tensor& pos_weight) {
  return loss(x, target, reduction, [&](const Tensor& logit, const Tensor& y) {
    // A side that has no probability adds nothing, even if the logit is infinite.
    const Tensor positive = pos_weight.defined() ? y * checked_weight(pos_weight, y) : y;
    return weighted(-(absorbing_mul(positive, nn::logsigmoid(logit)) + absorbing_mul(1 - y, nn::logsigmoid(-logit))),
                    weight);
  });
}

Tensor core::op_kl_div(const Tensor& x, const Tensor& target, LossReduction reduction, bool log_target) {
  const auto each = [&](const Tensor& guess, const Tensor& y) {
    const Tensor terms = log_target ? absorbing_mul(exp(y), y - guess) : y.xlogy(y) - absorbing_mul(y, guess);
    return reduction == "batchmean" && guess.dim() > 0 ? terms / guess.size(0) : terms;
  };
  return loss(x, target, reduction == "batchmean" ? LossReduction::sum : reduction, each);
}

}  // namespace inlay
