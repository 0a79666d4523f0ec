// The CPU's side of kernels/products.h.
#pragma once

#include "kernels/products.h"

namespace inlay::kernels::cpu {

class CpuProducts final : public ProductKernels {
 public:
  void matmul(const View& out, const View& a, const View& b, bool accumulate) override;
};

}  // namespace inlay::kernels::cpu
