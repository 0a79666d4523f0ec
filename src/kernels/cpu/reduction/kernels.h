// The CPU's side of kernels/reduction.h.
#pragma once

#include "kernels/reduction.h"

namespace inlay::kernels::cpu {

class CpuReduction final : public ReductionKernels {
 public:
  void sum(const View& out, const View& in, double divisor) override;
  void find_extreme(Extreme extreme, const View& out, const View& in) override;
  void cumsum(const View& out, const View& in, int axis) override;
};

}  // namespace inlay::kernels::cpu
