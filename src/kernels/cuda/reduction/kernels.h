// A GPU's side of kernels/reduction.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaReduction final : public ReductionKernels {
 public:
  explicit CudaReduction(Gpu& gpu) : gpu_(gpu) {}

  void sum(const View& out, const View& in, double divisor) override;
  void find_extreme(Extreme extreme, const View& out, const View& in) override;
  void cumsum(const View& out, const View& in, int axis) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
