// The CPU's side of kernels/creation.h.
#pragma once

#include "kernels/creation.h"

namespace inlay::kernels::cpu {

class CpuCreation final : public CreationKernels {
 public:
  void generate(const View& out, const Sequence& sequence) override;
};

}  // namespace inlay::kernels::cpu
