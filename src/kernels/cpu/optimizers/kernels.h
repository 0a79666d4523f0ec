// The CPU's side of kernels/optimizers.h.
#pragma once

#include "kernels/optimizers.h"

namespace inlay::kernels::cpu {

class CpuOptimizers final : public OptimizerKernels {
 public:
  void sgd(const View& value, const View& grad, const View* velocity, const SGDStep& step) override;
  void adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
             const AdamWStep& step) override;
};

}  // namespace inlay::kernels::cpu
