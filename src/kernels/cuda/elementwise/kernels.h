// A GPU's side of kernels/elementwise.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaElementwise final : public ElementwiseKernels {
 public:
  explicit CudaElementwise(Gpu& gpu) : gpu_(gpu) {}

  void map(Op op, DType compute, const View& out, std::span<const View> in) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
