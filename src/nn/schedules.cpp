// Learning rates that change with the step.
#include <cmath>
#include <numbers>

#include "inlay/training.h"
#include "ops/optimizers/access.h"
#include "tensor/dry_run.h"

namespace inlay::nn {

using namespace core;

namespace {

// `shape` falls from 1 to 0 as its argument goes from 0 to 1.
Curve decay(const char* name, Caller caller, int64_t steps, int64_t warm_up, double last, double (*shape)(double)) {
  const Scope scope(name, caller, untraced);
  if (warm_up < 0 || steps <= warm_up) fail("the warm-up, {}, must be from 0 to below the steps, {}", warm_up, steps);
  if (!(last >= 0)) fail("the last factor must be at least 0, not {}", last);
  return [=](int64_t step) {
    if (step < warm_up) return static_cast<double>(step + 1) / static_cast<double>(warm_up);
    if (step >= steps) return last;
    return last + (1 - last) * shape(static_cast<double>(step - warm_up) / static_cast<double>(steps - warm_up));
  };
}

}  // namespace

Curve linear_decay(int64_t steps, int64_t warm_up, double last, Caller caller) {
  return decay("linear_decay", caller, steps, warm_up, last, [](double gone) { return 1 - gone; });
}

Curve cosine_decay(int64_t steps, int64_t warm_up, double last, Caller caller) {
  return decay("cosine_decay", caller, steps, warm_up, last,
               [](double gone) { return (1 + std::cos(std::numbers::pi * gone)) / 2; });
}

Curve step_decay(int64_t period, double gamma, Caller caller) {
  const Scope scope("step_decay", caller, untraced);
  if (period < 1 || !(gamma >= 0))
    fail("the period must be at least 1 and gamma at least 0, not {} and {}", period, gamma);
  return [=](int64_t step) {
    const int64_t periods = step / period;
    return std::pow(gamma, static_cast<double>(periods));
  };
}

Schedule::Schedule(Optimizer& optimizer, Curve curve, Caller caller) : curve_(std::move(curve)) {
  const Scope scope("Schedule", caller, untraced);
  if (!curve_) fail("needs a curve");
  apply(optimizer, 0);
}

void Schedule::step(Optimizer& optimizer, Caller caller) {
  const Scope scope("Schedule::step", caller, untraced);
  apply(optimizer, steps() + 1);
}

int64_t Schedule::steps() const { return actual_state(steps_); }

double Schedule::factor_at(int64_t steps) const {
  const double factor = curve_(steps);
  if (!(factor >= 0)) fail("the curve gives {} at step {}", factor, steps);
  return factor;
}

void Schedule::require_groups(const Optimizer& optimizer) const {
  if (optimizer.group_count() < first_rates_.size())
    fail("the schedule has {} groups, but the optimizer only {}", first_rates_.size(), optimizer.group_count());
}

void Schedule::apply(Optimizer& optimizer, int64_t steps) {
  require_groups(optimizer);
  const double factor = factor_at(steps);
  actual_state(steps_) = steps;
  if (is_dry_run()) return;  // no shape depends on a rate
  while (first_rates_.size() < optimizer.group_count()) first_rates_.push_back(optimizer.lr(first_rates_.size()));
  for (size_t group = 0; group < first_rates_.size(); ++group) optimizer.lr(group) = first_rates_[group] * factor;
  detail::OptimizerAccess::note_schedule(optimizer, factor);
}

}  // namespace inlay::nn
