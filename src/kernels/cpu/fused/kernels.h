// The CPU's side of kernels/fused.h.
#pragma once

#include "kernels/fused.h"

namespace inlay::kernels::cpu {

class CpuFused final : public FusedKernels {
 public:
  bool store(const View& out, const Program& program) override;
  bool sum(const View& out, const Program& program, double divisor) override;
  bool find_extreme(Extreme extreme, const View& out, const Program& program) override;
  bool masked_sum(const View& out, const Program& program, bool takes_mean) override;
  bool pack(const PackedMask& packed, const Program& program) override;
  bool gather(const View& compact, const Program& program, const PackedMask& packed) override;
};

}  // namespace inlay::kernels::cpu
