// The optimizers' kernels, and their update of one element on every device.
#pragma once

#include "kernels/number.h"
#include "kernels/view.h"

namespace inlay::kernels {

struct SGDStep {
  double lr;
  double momentum;
  double dampening;
  double weight_decay;
  bool nesterov;
  bool starts_velocity;  // the velocity has no value yet

  // T is float or double.
  template <class T>
  INLAY_HD void apply(T& value, T grad, T& velocity) const {
    T direction = weight_decay != 0 ? grad + value * static_cast<T>(weight_decay) : grad;
    if (momentum != 0) {
      const T kept = static_cast<T>(momentum);
      velocity = starts_velocity ? direction : velocity * kept + direction * static_cast<T>(1 - dampening);
      direction = nesterov ? direction + velocity * kept : velocity;
    }
    value -= direction * static_cast<T>(lr);
  }
};

struct AdamWStep {
  double beta1;
  double beta2;
  double eps;
  double decay;         // AdamW's: 1 - lr * weight_decay
  double penalty;       // Adam's weight decay, which joins the gradient
  double step_size;     // lr / (1 - beta1^t)
  double second_scale;  // 1 / sqrt(1 - beta2^t)

  template <class T>
  INLAY_HD void apply(T& value, T grad, T& first, T& second) const {
    if (penalty != 0) grad += value * static_cast<T>(penalty);
    first += static_cast<T>(1 - beta1) * (grad - first);
    second = static_cast<T>(beta2) * second + static_cast<T>(1 - beta2) * grad * grad;
    const T scale = std::sqrt(second) * static_cast<T>(second_scale) + static_cast<T>(eps);
    value = value * static_cast<T>(decay) - static_cast<T>(step_size) * first / scale;
  }
};

// All views are row-major. `value` and `grad` share a real floating dtype, and the others are in computed(dtype).
// These take no memory, so that a step cannot fail after it has moved some of the parameters.
class OptimizerKernels {
 public:
  virtual ~OptimizerKernels() = default;

  // `velocity` is null if the momentum is 0.
  virtual void sgd(const View& value, const View& grad, const View* velocity, const SGDStep& step) = 0;
  virtual void adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
                     const AdamWStep& step) = 0;
};

}  // namespace inlay::kernels
