// The CPU's side of kernels/elementwise.h.
#pragma once

#include "kernels/elementwise.h"

namespace inlay::kernels::cpu {

class CpuElementwise final : public ElementwiseKernels {
 public:
  void map(Op op, DType compute, const View& out, std::span<const View> in) override;
};

}  // namespace inlay::kernels::cpu
