// SGD, Adam and AdamW.
#include "inlay/optim.h"

#include <cmath>
#include <unordered_set>

#include "autograd/record.h"
#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "kernels/optimizers.h"
#include "ops/optimizers/access.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;
using kernels::View;

void core::require_range(const char* name, double value, double below) {
  if (!(value >= 0 && value < below)) fail("{} must be at least 0 and below {}, not {}", name, below, value);
}

void core::require_group(const Optimizer& optimizer, size_t group, Caller caller) {
  const Scope scope("options", caller, untraced);
  if (group >= optimizer.group_count())
    fail<IndexError>("there is no group {}; the optimizer has {}", group, optimizer.group_count());
}

namespace {

template <class Options>
concept OfAdam = std::same_as<Options, AdamOptions> || std::same_as<Options, AdamWOptions>;

void require_valid(const SGDOptions& options) {
  require_range("lr", options.lr);
  require_range("momentum", options.momentum);
  require_range("dampening", options.dampening);
  require_range("weight_decay", options.weight_decay);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    fail("nesterov needs a momentum and no dampening; got {} and {}", options.momentum, options.dampening);
}

void require_valid(const OfAdam auto& options) {
  require_range("lr", options.lr);
  require_range("beta1", options.beta1, 1);
  require_range("beta2", options.beta2, 1);
  require_range("eps", options.eps);
  require_range("weight_decay", options.weight_decay);
}

}  // namespace

Tensor core::moment_for(const Tensor& parameter, const Tensor& moment) {
  if (!moment.defined()) return moment;
  Tensor moved = moment.to(computed(parameter.dtype())).to(parameter.device());
  impl(moved).storage->complete();
  return moved;
}

namespace {

// One parameter's part in a step, with all the memory that it will need. A step prepares every part before it runs
// any, so that running out of memory moves no parameter.
class Update {
 public:
  Update(detail::OptimizedParameter& parameter, const Tensor& grad, int moments)
      : parameter_(parameter),
        first_moment_(moment_for(parameter.value, parameter.first_moment)),
        second_moment_(moment_for(parameter.value, parameter.second_moment)) {
    require_writable(impl(parameter.value));
    value_ = parameter.value.contiguous();
    grad_ = impl(grad).may_overlap(impl(value_)) ? grad.clone() : grad.contiguous();
    const Options wide{.dtype = computed(value_.dtype())};
    if (moments >= 1 && !first_moment_.defined()) first_moment_ = zeros_like(value_, wide);
    if (moments >= 2 && !second_moment_.defined()) second_moment_ = zeros_like(value_, wide);
    impl(grad_).storage->complete();
    impl(parameter.value).prepare_write();
  }

  void run(const SGDOptions& options) {
    const kernels::SGDStep step{.lr = options.lr,
                                .momentum = options.momentum,
                                .dampening = options.dampening,
                                .weight_decay = options.weight_decay,
                                .nesterov = options.nesterov,
                                .starts_velocity = !parameter_.first_moment.defined()};
    write([&](kernels::OptimizerKernels& kernels, const View& value, const View& grad) {
      if (options.momentum == 0) {
        kernels.sgd(value, grad, nullptr, step);
      } else {
        kernels.sgd(value, grad, &RealNumbers(impl(first_moment_)).view(), step);
      }
    });
  }

  template <OfAdam Options>
  void run(const Options& options) {
    constexpr bool is_decoupled = std::same_as<Options, AdamWOptions>;
    const auto steps = static_cast<double>(parameter_.steps + 1);
    const kernels::AdamWStep step{.beta1 = options.beta1,
                                  .beta2 = options.beta2,
                                  .eps = options.eps,
                                  .decay = is_decoupled ? 1 - options.lr * options.weight_decay : 1,
                                  .penalty = is_decoupled ? 0 : options.weight_decay,
                                  .step_size = options.lr / (1 - std::pow(options.beta1, steps)),
                                  .second_scale = 1 / std::sqrt(1 - std::pow(options.beta2, steps))};
    write([&](kernels::OptimizerKernels& kernels, const View& value, const View& grad) {
      kernels.adamw(value, grad, RealNumbers(impl(first_moment_)), RealNumbers(impl(second_moment_)), step);
    });
  }

  size_t group() const { return parameter_.group; }

 private:
  // Each part of a complex number has moments of its own.
  template <class Kernel>
  void write(const Kernel& kernel) {
    const Impl& value = impl(value_);
    Write(parameter_.value, {grad_}).run([&](const View& out) {
      kernel(value.backend().optimizers(), RealNumbers(value), RealNumbers(impl(grad_)));
      if (!parameter_.value.is_contiguous()) value.backend().movement().copy(out, value.view());
      parameter_.first_moment = first_moment_;
      parameter_.second_moment = second_moment_;
      ++parameter_.steps;
    });
  }

  detail::OptimizedParameter& parameter_;
  Tensor value_;  // row-major, so perhaps a copy
  Tensor grad_;
  Tensor first_moment_;
  Tensor second_moment_;
};

int moments_for(const SGDOptions& options) { return options.momentum == 0 ? 0 : 1; }
int moments_for(const OfAdam auto& /*options*/) { return 2; }

template <class Method>
void take_step(Method& optimizer, std::vector<detail::OptimizedParameter>& parameters) {
  for (size_t group = 0; group < optimizer.group_count(); ++group) require_valid(optimizer.options(group));
  if (is_dry_run()) return;
  const NoGrad no_grad;
  std::vector<Update> updates;
  for (detail::OptimizedParameter& parameter : parameters) {
    const Tensor grad = parameter.value.grad();
    // On meta there is nothing to move, and the moments must stay fit for the values that loading may bring.
    if (!grad.defined() || is_meta(grad.device())) continue;
    updates.emplace_back(parameter, grad, moments_for(optimizer.options(parameter.group)));
  }
  for (Update& update : updates) {
    auto options = optimizer.options(update.group());
    options.lr *= detail::OptimizerAccess::factor_due(optimizer, update.group());
    update.run(options);
  }
  detail::OptimizerAccess::note_schedule(optimizer, 1);
}

}  // namespace

Optimizer::Optimizer(const char* name, const std::vector<Tensor>& parameters, Caller caller)
    : is_of_dry_run_(is_dry_run()) {
  const Scope scope(name, caller, untraced);
  add_parameters(parameters);
}

void Optimizer::add_parameters(const std::vector<Tensor>& parameters) {
  if (is_dry_run() && !is_of_dry_run_) fail("infer_shape may not change an optimizer; add the group outside it");
  if (parameters.empty()) fail("there are no parameters to optimize");
  std::unordered_set<const Impl*> seen;
  for (const detail::OptimizedParameter& earlier : parameters_) seen.insert(&impl(earlier.value));
  for (size_t index = 0; index < parameters.size(); ++index) {
    const Tensor& parameter = parameters[index];
    if (!parameter.is_leaf())
      fail("parameter {} is the result of {}, not a leaf; use detach().requires_grad_()", index, parameter.grad_fn());
    if (!is_differentiable(parameter.dtype()))
      fail("parameter {} is {}, which has no gradient", index, parameter.dtype());
    require_computable(parameter.dtype());
    if (impl(parameter).layout.may_overlap_itself())
      fail("parameter {} overlaps itself, as an expanded tensor does; clone() it first", index);
    if (!seen.insert(&impl(parameter)).second) fail("parameter {} is listed twice; list a shared weight once", index);
  }
  for (const Tensor& parameter : parameters) parameters_.push_back({.value = parameter, .group = groups_});
  ++groups_;
}

void Optimizer::zero_grad(Caller caller) const {
  for (const detail::OptimizedParameter& parameter : parameters_) parameter.value.zero_grad(caller);
}

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options, Caller caller)
    : Optimizer("SGD", parameters, caller), options_(options) {
  const Scope scope("SGD", caller, untraced);
  require_valid(options_);
}

void SGD::add_group(const std::vector<Tensor>& parameters, const SGDOptions& options, Caller caller) {
  const Scope scope("SGD::add_group", caller, untraced);
  require_valid(options);
  add_parameters(parameters);
  later_options_.push_back(options);
}

SGDOptions& SGD::options(size_t group, Caller caller) {
  require_group(*this, group, caller);
  return actual_state(group == 0 ? options_ : later_options_[group - 1]);
}

void SGD::step(Caller caller) {
  const Scope scope("SGD::step", caller);
  take_step(*this, parameters_);
}

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, Caller caller)
    : Optimizer("Adam", parameters, caller), options_(options) {
  const Scope scope("Adam", caller, untraced);
  require_valid(options_);
}

void Adam::add_group(const std::vector<Tensor>& parameters, const AdamOptions& options, Caller caller) {
  const Scope scope("Adam::add_group", caller, untraced);
  require_valid(options);
  add_parameters(parameters);
  later_options_.push_back(options);
}

AdamOptions& Adam::options(size_t group, Caller caller) {
  require_group(*this, group, caller);
  return actual_state(group == 0 ? options_ : later_options_[group - 1]);
}

void Adam::step(Caller caller) {
  const Scope scope("Adam::step", caller);
  take_step(*this, parameters_);
}

AdamW::AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options, Caller caller)
    : Optimizer("AdamW", parameters, caller), options_(options) {
  const Scope scope("AdamW", caller, untraced);
  require_valid(options_);
}

void AdamW::add_group(const std::vector<Tensor>& parameters, const AdamWOptions& options, Caller caller) {
  const Scope scope("AdamW::add_group", caller, untraced);
  require_valid(options);
  add_parameters(parameters);
  later_options_.push_back(options);
}

AdamWOptions& AdamW::options(size_t group, Caller caller) {
  require_group(*this, group, caller);
  return actual_state(group == 0 ? options_ : later_options_[group - 1]);
}

void AdamW::step(Caller caller) {
  const Scope scope("AdamW::step", caller);
  take_step(*this, parameters_);
}

}  // namespace inlay
