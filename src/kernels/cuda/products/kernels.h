// A GPU's side of kernels/products.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaProducts final : public ProductKernels {
 public:
  explicit CudaProducts(Gpu& gpu) : gpu_(gpu) {}

  void matmul(const View& out, const View& a, const View& b, bool accumulate) override;

 private:
  Gpu& gpu_;
  std::mutex blas_mutex_;
  void* blas_handle_ = nullptr;
};

}  // namespace inlay::kernels::cuda
