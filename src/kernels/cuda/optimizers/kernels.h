// A GPU's side of kernels/optimizers.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaOptimizers final : public OptimizerKernels {
 public:
  explicit CudaOptimizers(Gpu& gpu) : gpu_(gpu) {}

  void sgd(const View& value, const View& grad, const View* velocity, const SGDStep& step) override;
  void adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
             const AdamWStep& step) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
