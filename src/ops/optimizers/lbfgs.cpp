// L-BFGS. All that it keeps from step to step is its history, so a saved run needs nothing else.
#include <cmath>

#include "autograd/record.h"
#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "ops/optimizers/access.h"
#include "ops/optimizers/line_search.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;
using detail::Secant;

FlatForm core::flat_form_of(const std::vector<detail::OptimizedParameter>& parameters) {
  FlatForm form;
  for (const detail::OptimizedParameter& parameter : parameters) {
    const DType dtype = parameter.value.dtype();
    form.length += parameter.value.numel() * (is_complex(dtype) ? 2 : 1);
    form.dtype = promote_types(form.dtype, real_dtype(dtype));
  }
  return form;
}

namespace {

void require_valid(const LBFGSOptions& options) {
  require_range("lr", options.lr);
  require_range("max_eval", static_cast<double>(options.max_eval));
  require_range("tolerance_grad", options.tolerance_grad);
  require_range("tolerance_change", options.tolerance_change);
  if (options.max_iter < 1) fail("max_iter must be at least 1, not {}", options.max_iter);
  if (options.history_size < 1) fail("history_size must be at least 1, not {}", options.history_size);
  if (options.line_search_fn != "strong_wolfe" && options.line_search_fn != "none")
    fail(R"(line_search_fn must be "strong_wolfe" or "none", not "{}")", options.line_search_fn);
}

// A product that leaves the range of float32 is found again in float64.
double inner_product(const Tensor& a, const Tensor& b) {
  const auto plain = (a * b).sum().item<double>();
  const bool is_in_range = std::isfinite(plain) && std::abs(plain) > 1e-25;
  return is_in_range || a.dtype() == float64 ? plain : inner_product(a.to(float64), b.to(float64));
}

double largest_size(const Tensor& v) { return v.numel() > 0 ? v.abs().amax().item<double>() : 0; }

// The parameters as one real vector, and the closure as a function of that.
class Objective {
 public:
  Objective(const std::vector<detail::OptimizedParameter>& parameters, const std::function<Tensor()>& closure)
      : parameters_(parameters), closure_(closure), options_{flat_form_of(parameters).dtype, first().device()} {}

  const Options& options() const { return options_; }
  int64_t calls() const { return calls_; }

  Tensor place() const {
    return flattened([](const Tensor& parameter) { return parameter.detach(); });
  }
  void move_to(const Tensor& place) const {
    int64_t start = 0;
    const auto fill = [&](const Tensor& part) {
      part.copy_(place.narrow(0, start, part.numel()).reshape(part.shape()).to(part.device()));
      start += part.numel();
    };
    for (const detail::OptimizedParameter& parameter : parameters_) {
      fill(parameter.value.real());
      if (is_complex(parameter.value.dtype())) fill(parameter.value.imag());
    }
  }

  Tensor loss() {
    for (const detail::OptimizedParameter& parameter : parameters_) parameter.value.zero_grad();
    ++calls_;
    Tensor value;
    {
      const OutsideScope users_code;
      const EnableGrad recorded;
      value = closure_();
    }
    if (!value.defined() || value.numel() != 1 || is_complex(value.dtype()))
      fail("the closure must return the loss, as one real number");
    return value.detach();
  }
  // Of the latest loss.
  Tensor gradient() const {
    const auto has_gradient = [](const detail::OptimizedParameter& one) { return one.value.grad().defined(); };
    if (std::ranges::none_of(parameters_, has_gradient))
      fail("the closure gave no parameter a gradient; it must call backward() on the loss");
    return flattened([](const Tensor& one) { return one.grad().defined() ? one.grad() : zeros_like(one); });
  }

 private:
  const Tensor& first() const { return parameters_.front().value; }

  Tensor flattened(Tensor (*values_of)(const Tensor& parameter)) const {
    std::vector<Tensor> parts;
    const auto add = [&](const Tensor& part) {
      parts.push_back(part.flatten().to(*options_.dtype).to(*options_.device));
    };
    for (const detail::OptimizedParameter& parameter : parameters_) {
      const Tensor values = values_of(parameter.value);
      add(values.real());
      if (is_complex(values.dtype())) add(values.imag());
    }
    return cat(parts);
  }

  const std::vector<detail::OptimizedParameter>& parameters_;
  const std::function<Tensor()>& closure_;
  Options options_;
  int64_t calls_ = 0;
};

// The inverse Hessian that a history implies.
class Curvature {
 public:
  Curvature(std::vector<Secant>& history, int64_t most, const Options& options) : history_(history), most_(most) {
    for (Secant& secant : history_) {
      secant = {secant.move.to(*options.dtype).to(*options.device),
                secant.gradient_change.to(*options.dtype).to(*options.device)};
      products_.push_back(inner_product(secant.move, secant.gradient_change));
    }
    forget_oldest();
  }

  bool is_empty() const { return history_.empty(); }
  void clear() {
    history_.clear();
    products_.clear();
  }

  // One along which the loss does not curve upwards would make later directions climb.
  void add(const Secant& secant) {
    const auto length_of = [](const Tensor& v) { return std::sqrt(inner_product(v, v)); };
    const double product = inner_product(secant.move, secant.gradient_change);
    if (!(product > 1e-10 * length_of(secant.move) * length_of(secant.gradient_change))) return;
    history_.push_back(secant);
    products_.push_back(product);
    forget_oldest();
  }

  // Minus that inverse times the gradient, by the two-loop recursion.
  Tensor direction(const Tensor& gradient) const {
    Tensor v = -gradient;
    if (is_empty()) return v;
    std::vector<double> shares(history_.size());
    for (size_t i = history_.size(); i-- > 0;) {
      shares[i] = inner_product(history_[i].move, v) / products_[i];
      v -= history_[i].gradient_change * shares[i];
    }
    const Tensor& latest = history_.back().gradient_change;
    v *= products_.back() / inner_product(latest, latest);
    for (size_t i = 0; i < history_.size(); ++i)
      v += history_[i].move * (shares[i] - inner_product(history_[i].gradient_change, v) / products_[i]);
    return v;
  }

 private:
  void forget_oldest() {
    const int64_t extra = std::max<int64_t>(std::ssize(history_) - most_, 0);
    history_.erase(history_.begin(), history_.begin() + extra);
    products_.erase(products_.begin(), products_.begin() + extra);
  }

  std::vector<Secant>& history_;
  int64_t most_;
  std::vector<double> products_;  // of each one's two vectors
};

// The iterations of one step. Whatever ends them, `place` is the last point that was accepted.
void descend(Objective& objective, Tensor& place, Probe here, Curvature& curvature, const LBFGSOptions& options) {
  const double most_calls =
      options.max_eval > 0 ? static_cast<double>(options.max_eval) : 1.25 * static_cast<double>(options.max_iter);
  for (int64_t done = 0; done < options.max_iter && largest_size(here.gradient) > options.tolerance_grad; ++done) {
    const Tensor direction = curvature.direction(here.gradient);
    const auto probe_at = [&](double length) {
      objective.move_to(place + direction * length);
      const auto loss = objective.loss().item<double>();
      const Tensor gradient = objective.gradient();
      return Probe{length, loss, inner_product(gradient, direction), gradient};
    };
    here.length = 0;
    here.slope = inner_product(here.gradient, direction);
    const double reach = largest_size(direction);
    // With no history the direction has the gradient's units, so its length means little.
    const double caution = curvature.is_empty() ? std::min(1.0, 1 / direction.abs().sum().item<double>()) : 1;
    const double length = options.lr * caution;
    Probe there = here;
    if (here.slope < 0 && options.line_search_fn == "none") {
      there = probe_at(length);
      if (!std::isfinite(there.loss) || !std::isfinite(there.slope))
        fail("the next point has a loss of {} and a slope of {}; lower lr, or use the line search", there.loss,
             there.slope);
    } else if (here.slope < 0) {
      there = strong_wolfe_search(probe_at, here, length, options.tolerance_change / reach);
    }
    if (there.length == 0) {  // the next step starts again from the gradient alone
      curvature.clear();
      return;
    }
    const Tensor move = direction * there.length;
    curvature.add({move, there.gradient - here.gradient});
    place = place + move;
    const double change = std::min(reach * there.length, std::abs(there.loss - here.loss));
    if (change <= options.tolerance_change || static_cast<double>(objective.calls()) >= most_calls) return;
    here = there;
  }
}

}  // namespace

LBFGS::LBFGS(const std::vector<Tensor>& parameters, const LBFGSOptions& options, Caller caller)
    : Optimizer("LBFGS", parameters, caller), options_(options) {
  const Scope scope("LBFGS", caller, untraced);
  require_valid(options_);
}

LBFGSOptions& LBFGS::options(size_t group, Caller caller) {
  require_group(*this, group, caller);
  return actual_state(options_);
}

Tensor LBFGS::step(const std::function<Tensor()>& closure, Caller caller) {
  const Scope scope("LBFGS::step", caller, untraced);
  const LBFGSOptions settings = options();
  require_valid(settings);
  if (!closure) fail("needs a closure");
  const NoGrad no_grad;
  Objective objective(parameters_, closure);
  Tensor first_loss = objective.loss();
  if (is_meta(first_loss.device()) || settings.lr == 0) return first_loss;
  const Probe start = {.loss = first_loss.item<double>(), .gradient = objective.gradient()};
  if (!std::isfinite(start.loss) || !std::isfinite(largest_size(start.gradient)))
    fail("the loss, {}, or its gradient is not finite at the start; DetectAnomaly finds the op that made it so",
         start.loss);
  for (const detail::OptimizedParameter& parameter : parameters_) require_writable(impl(parameter.value));

  Curvature curvature(history_, settings.history_size, objective.options());
  Tensor place = objective.place();
  try {
    descend(objective, place, start, curvature, settings);
  } catch (...) {
    objective.move_to(place);
    throw;
  }
  objective.move_to(place);
  return first_loss;
}

}  // namespace inlay
