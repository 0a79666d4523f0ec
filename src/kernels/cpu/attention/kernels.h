// The CPU's side of kernels/attention.h.
#pragma once

#include "kernels/attention.h"

namespace inlay::kernels::cpu {

class CpuAttention final : public AttentionKernels {
 public:
  bool attend(const Attention& attention) override;
  bool attend_grad(const AttentionGrads& out, const View& grad, const Attention& attention) override;
};

}  // namespace inlay::kernels::cpu
