// A GPU's side of kernels/order.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaOrder final : public OrderKernels {
 public:
  explicit CudaOrder(Gpu& gpu) : gpu_(gpu) {}

  void sort(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) override;
  void search(int64_t* out, const View& sorted, const View& values, bool right) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
