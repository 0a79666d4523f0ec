// One step of the Runge-Kutta pair of orders 5 and 4 by Dormand and Prince (1980), and the choice of its size.
#pragma once

#include <array>

#include "inlay/ode.h"

namespace inlay::core {

// The user's function, with its results checked.
class Derivative {
 public:
  explicit Derivative(std::function<Tensor(Tensor, Tensor)> f) : f_(std::move(f)) {}
  Tensor operator()(double time, const Tensor& y) const;

 private:
  std::function<Tensor(Tensor, Tensor)> f_;
};

struct OdePoint {
  double time;
  Tensor y;
  Tensor slope;
};

// It records, as ordinary ops do.
class DormandPrinceStep {
 public:
  DormandPrinceStep(const Derivative& f, const OdePoint& from, double to);

  const OdePoint& end() const { return end_; }
  // The largest of the estimated errors over their tolerances; infinite if the step is not finite.
  double error(const OdePoint& from, const OdeOptions& options) const;

 private:
  std::array<Tensor, 7> slopes_;
  OdePoint end_;
};

// Takes the longest steps that meet the tolerances.
class AdaptiveStepper {
 public:
  AdaptiveStepper(const Derivative& f, const OdeOptions& options, double span)
      : f_(f), options_(options), span_(span) {}

  // One step, which does not pass the goal.
  OdePoint advance(const OdePoint& from, double goal);

 private:
  double first_size(const OdePoint& start) const;
  double size_for_disturbances(const OdePoint& at) const;

  const Derivative& f_;
  const OdeOptions& options_;
  double span_;  // from the first time to the last
  double size_ = 0;
  int64_t tries_ = 0;  // since the last goal
};

}  // namespace inlay::core
