// A GPU's side of kernels/movement.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaMovement final : public MovementKernels {
 public:
  explicit CudaMovement(Gpu& gpu) : gpu_(gpu) {}

  void copy(const View& out, const View& in) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
