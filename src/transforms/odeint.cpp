// The gradient of a solution is that of the steps that were taken, with their sizes held fixed. The first steps keep
// their graph. Later ones go in stretches, which keep only their ends and their times and run again in the backward
// pass; those grow with the root of the number of steps, and so does the memory.
#include <cmath>
#include <memory>

#include "inlay/creation.h"
#include "inlay/ode.h"
#include "ops/composing.h"
#include "ops/recomputing.h"
#include "transforms/dormand_prince.h"

namespace inlay {

using namespace core;

namespace {

void require_valid(const OdeOptions& options) {
  const auto is_sound = [](double tolerance) { return tolerance >= 0 && std::isfinite(tolerance); };
  if (!is_sound(options.rtol) || !is_sound(options.atol) || options.rtol + options.atol == 0)
    fail("rtol and atol must be finite, at least 0 and not both 0, but are {} and {}", options.rtol, options.atol);
  if (options.max_step && !(*options.max_step > 0)) fail("max_step must be positive, not {}", *options.max_step);
  if (options.max_steps < 1) fail("max_steps must be at least 1, not {}", options.max_steps);
}

std::vector<double> checked_times(const Tensor& given) {
  std::vector<double> times = given.to_vector<double>();
  for (size_t i = 0; i < times.size(); ++i) {
    if (!std::isfinite(times[i])) fail("time {} is {}", i, times[i]);
  }
  for (size_t i = 1; i < times.size(); ++i) {
    if (times.back() >= times.front() ? times[i] < times[i - 1] : times[i] > times[i - 1])
      fail("the times must all rise or all fall, but {} follows {}", times[i], times[i - 1]);
  }
  return times;
}

class Solver {
 public:
  Solver(const Derivative& f, const Tensor& y0, const std::vector<double>& times, const OdeOptions& options)
      : f_(std::make_shared<const Derivative>(f)),
        stepper_(*f_, options, std::abs(times.back() - times.front())),
        point_{times.front(), y0, f(times.front(), y0)} {
    constexpr int64_t kept_elements = 1 << 16;
    const bool keeps_all = !options.recompute || !thread_state.grad;
    kept_steps_ = keeps_all ? INT64_MAX : std::min<int64_t>(kept_elements / y0.numel(), 1024);
  }

  Tensor at(double goal) {
    while (point_.time != goal) {
      if (steps_ < kept_steps_) {
        point_ = stepper_.advance(point_, goal);
        ++steps_;
      } else {
        take_stretch(goal);
      }
    }
    return point_.y;
  }

 private:
  // The first run finds the steps, and only it may use the solver.
  void take_stretch(double goal) {
    const auto ends = std::make_shared<std::vector<double>>();
    const auto stretch = [this, f = f_, ends, start = point_.time, goal](const Tensors& y) {
      OdePoint point = {start, y[0], (*f)(start, y[0])};
      if (ends->empty()) return find_steps(point, goal, *ends);
      for (const double end : *ends) point = DormandPrinceStep(*f, point, end).end();
      return point.y;
    };
    const Tensor y = recomputed(stretch, {point_.y}, Reads::anything);
    point_ = {ends->back(), y, {}};
    steps_ += std::ssize(*ends);
  }

  // The graph of one step is many times the size of its result, which is why a stretch is shorter than the root.
  Tensor find_steps(OdePoint point, double goal, std::vector<double>& ends) {
    const double most = std::sqrt(static_cast<double>(steps_)) / 4;
    do {
      point = stepper_.advance(point, goal);
      ends.push_back(point.time);
    } while (point.time != goal && static_cast<double>(ends.size()) < most);
    return point.y;
  }

  std::shared_ptr<const Derivative> f_;
  AdaptiveStepper stepper_;
  OdePoint point_;
  int64_t steps_ = 0;
  int64_t kept_steps_;
};

}  // namespace

Tensor odeint(const std::function<Tensor(Tensor, Tensor)>& f, const Tensor& y0, const Tensor& times,
              const OdeOptions& options, Caller caller) {
  const Scope scope("odeint", caller);
  if (!f) fail("needs a function");
  require_valid(options);
  require_inexact(y0);
  if (is_half(y0.dtype())) fail("{} has too few digits to estimate an error; use to(float32)", y0.dtype());
  require_ordered(times);
  if (times.dim() != 1) fail("the times must be a vector, but their shape is {}", times.shape());
  if (thread_state.grad && times.requires_grad())
    fail("the times get no gradient; pass times.detach(), and to fit a duration, scale the function by it");
  const Derivative derivative(f);
  const Shape shape = joined(times.shape(), y0.shape());
  if (product(shape) == 0) return y0.expand(shape).clone();
  if (!traits_of(y0).has_data) return (y0 + derivative(0, y0)).expand(shape).clone();

  const std::vector<double> goals = checked_times(times);
  Solver solver(derivative, y0, goals, options);
  Tensors path;
  for (const double goal : goals) path.push_back(solver.at(goal));
  return stack(path);
}

}  // namespace inlay
