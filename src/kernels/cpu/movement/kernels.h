// The CPU's side of kernels/movement.h.
#pragma once

#include "kernels/movement.h"

namespace inlay::kernels::cpu {

class CpuMovement final : public MovementKernels {
 public:
  void copy(const View& out, const View& in) override;
};

}  // namespace inlay::kernels::cpu
