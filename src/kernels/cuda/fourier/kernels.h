// A GPU's side of kernels/fourier.h.
#pragma once

#include "kernels/cuda/gpu.h"
#include "kernels/plan_cache.h"

namespace inlay::kernels::cuda {

class CudaFourier final : public FourierKernels {
 public:
  explicit CudaFourier(Gpu& gpu) : gpu_(gpu) {}

  // It declines if cuFFT is not installed, or has no plan for the sizes.
  bool transform(const FourierPass& pass) override;

 private:
  class Plan;
  // So many rows with no gaps.
  struct Problem {
    bool operator==(const Problem&) const = default;

    DType in;
    DType out;
    int64_t length;
    int64_t rows;
  };

  Gpu& gpu_;
  PlanCache<Problem, Plan> plans_;
  std::mutex run_mutex_;  // a plan is told its working memory before each run
};

}  // namespace inlay::kernels::cuda
