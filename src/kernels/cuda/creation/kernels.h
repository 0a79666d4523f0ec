// A GPU's side of kernels/creation.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaCreation final : public CreationKernels {
 public:
  explicit CudaCreation(Gpu& gpu) : gpu_(gpu) {}

  void generate(const View& out, const Sequence& sequence) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
