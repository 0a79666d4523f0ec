#include "transforms/dormand_prince.h"

#include <cfloat>
#include <cmath>

#include "inlay/autograd.h"
#include "ops/composing.h"

namespace inlay::core {
namespace {

using StageWeights = std::array<double, 7>;

// Each stage's share of the step, and its weights on the slopes before it. The last stage is the result.
constexpr StageWeights stage_times = {0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};
constexpr std::array<StageWeights, 7> stage_weights = {{
    {},
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
}};
constexpr StageWeights error_weights = {71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                        -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

Tensor weighted_sum(const std::array<Tensor, 7>& slopes, const StageWeights& weights, double size) {
  Tensor sum = slopes[0] * (weights[0] * size);
  for (size_t i = 1; i < weights.size(); ++i) {
    if (weights[i] != 0) sum = std::move(sum) + slopes[i] * (weights[i] * size);
  }
  return sum;
}

// Within vmap, the samples take the same steps.
double greatest_size(const Tensor& x) { return underlying(x).abs().amax().item<double>(); }

}  // namespace

// The function gets a copy, which it may write to. It may return the same tensor every time.
Tensor Derivative::operator()(double time, const Tensor& y) const {
  Tensor t = full({}, time, {real_dtype(y.dtype()), y.device()});
  Tensor state = y.clone();
  const Tensor slope = [&] {
    const OutsideScope users_code;
    return f_(std::move(t), std::move(state));
  }();
  if (!slope.defined()) fail("the function gave an undefined tensor");
  if (slope.shape() != y.shape()) fail("the function must give the shape of y, {}, not {}", y.shape(), slope.shape());
  if (is_complex(slope.dtype()) && !is_complex(y.dtype()))
    fail("the function gives {}, but y0 is {}; cast y0 with to()", slope.dtype(), y.dtype());
  return slope.dtype() == y.dtype() ? slope.clone() : slope.to(y.dtype());
}

DormandPrinceStep::DormandPrinceStep(const Derivative& f, const OdePoint& from, double to)
    : slopes_{from.slope}, end_(from) {
  const double size = to - from.time;
  for (size_t stage = 1; stage < slopes_.size(); ++stage) {
    end_.time = stage_times[stage] == 1 ? to : from.time + stage_times[stage] * size;
    end_.y = from.y + weighted_sum(slopes_, stage_weights[stage], size);
    slopes_[stage] = f(end_.time, end_.y);
  }
  end_.slope = slopes_.back();
}

double DormandPrinceStep::error(const OdePoint& from, const OdeOptions& options) const {
  const Unrecorded unrecorded;
  const Tensor errors = weighted_sum(slopes_, error_weights, end_.time - from.time).abs();
  const Tensor allowed = options.atol + options.rtol * maximum(from.y.abs(), end_.y.abs());
  const Tensor shares = (errors / allowed).masked_fill(errors == 0, 0).where(end_.y.isfinite(), NAN);
  const double largest = greatest_size(shares);
  return std::isnan(largest) ? INFINITY : largest;
}

// One that changes y by about a hundredth. A bad guess costs only a few steps.
double AdaptiveStepper::first_size(const OdePoint& start) const {
  const Unrecorded unrecorded;
  const double size = 0.01 * greatest_size(start.y) / greatest_size(start.slope);
  return size > 0 && std::isfinite(size) ? std::clamp(size, 1e-6 * span_, 0.01 * span_) : 1e-6 * span_;
}

// A solution that rests shows no error however long the step, but its gradient follows small disturbances, which do not
// rest. This size suits the rate at which one of them grows or decays.
double AdaptiveStepper::size_for_disturbances(const OdePoint& at) const {
  const Unrecorded unrecorded;
  const double reach = std::ldexp(std::max(greatest_size(at.y), 1.0), -digits_of(real_dtype(at.y.dtype())) / 2);
  const Tensor pattern = counting(at.y.numel(), at.y).to(float64).square().cos().reshape(at.y.shape());
  const Tensor disturbed = at.y + (reach * (1 + pattern) / 2).to(at.y.dtype());
  const double rate = greatest_size(f_(at.time, disturbed) - at.slope) / reach;
  const double size = std::pow(100 * std::max(options_.rtol, options_.atol), 0.2) / rate;
  return std::isnan(size) ? span_ : std::max(size, 1e-3 * span_);  // a kink has no rate
}

OdePoint AdaptiveStepper::advance(const OdePoint& from, double goal) {
  constexpr double most_growth = 10;
  const double least = std::max(16 * DBL_EPSILON * std::abs(from.time), DBL_MIN);
  if (size_ == 0) size_ = std::max(first_size(from), 16 * least);
  for (bool has_failed = false;; has_failed = true) {
    if (++tries_ > options_.max_steps)
      fail("{} steps reached only t = {}, on the way to {}; the equation may be stiff, or else raise max_steps",
           options_.max_steps, from.time, goal);
    const double size = std::min(size_, options_.max_step.value_or(INFINITY));
    const bool arrives = size >= std::abs(goal - from.time);
    if (!arrives && size < least)
      fail("the step shrank to nothing at t = {}; the solution or the function may not be finite there", from.time);
    const double to = arrives ? goal : from.time + std::copysign(size, goal - from.time);
    const double taken = std::abs(to - from.time);
    const DormandPrinceStep step(f_, from, to);
    const double error = step.error(from, options_);
    const double growth = std::clamp(0.9 * std::pow(error, -0.2), 0.2, most_growth);
    if (error > 1) {
      size_ = taken * growth;
      continue;
    }
    // A step that the goal cut short says little about the next.
    size_ = std::max(taken * (has_failed ? std::min(growth, 1.0) : growth), arrives && growth > 1 ? size : 0);
    if (growth == most_growth) size_ = std::min(size_, size_for_disturbances(step.end()));
    if (arrives) tries_ = 0;
    return step.end();
  }
}

}  // namespace inlay::core
