// What schedules and saved runs need of an optimizer.
#pragma once

#include <cmath>

#include "inlay/optim.h"

namespace inlay::detail {

struct OptimizerAccess {
  static std::vector<OptimizedParameter>& parameters(Optimizer& optimizer) { return optimizer.parameters_; }
  static std::vector<Secant>& history(LBFGS& optimizer) { return optimizer.history_; }

  // A schedule has scaled the rates of all the present groups. One that is added before the next step gets the same
  // factor in that step, by when the schedule has not seen it.
  static void note_schedule(Optimizer& optimizer, double factor) {
    optimizer.scheduled_groups_ = optimizer.groups_;
    optimizer.scheduled_factor_ = factor;
  }
  static double factor_due(const Optimizer& optimizer, size_t group) {
    return group < optimizer.scheduled_groups_ ? 1 : optimizer.scheduled_factor_;
  }
};

}  // namespace inlay::detail

namespace inlay::core {

// A moment, in the dtype and on the device that suit the parameter as it is now. It may be undefined.
Tensor moment_for(const Tensor& parameter, const Tensor& moment);

// Refuses an option that is negative, or not below the limit.
void require_range(const char* name, double value, double below = INFINITY);
void require_group(const Optimizer& optimizer, size_t group, Caller caller);

// The length and the dtype of the one real vector in which LBFGS keeps all these parameters.
struct FlatForm {
  int64_t length = 0;
  DType dtype = float32;
};
FlatForm flat_form_of(const std::vector<detail::OptimizedParameter>& parameters);

}  // namespace inlay::core
