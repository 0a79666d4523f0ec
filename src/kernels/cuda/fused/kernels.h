// A GPU's side of kernels/fused.h. It declines to pack and to gather, since a read under a mask waits in any case.
#pragma once

#include "kernels/cuda/fused/compiled/cache.h"
#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaFused final : public FusedKernels {
 public:
  explicit CudaFused(Gpu& gpu) : gpu_(gpu), compiled_(gpu) {}

  bool store(const View& out, const Program& program) override;
  bool sum(const View& out, const Program& program, double divisor) override;
  bool find_extreme(Extreme extreme, const View& out, const Program& program) override;
  bool masked_sum(const View& out, const Program& program, bool takes_mean) override;

 private:
  Gpu& gpu_;
  compiled::Cache compiled_;
};

}  // namespace inlay::kernels::cuda
