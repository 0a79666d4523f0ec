// Kernels that move elements without computing on them.
#pragma once

#include "kernels/view.h"

namespace inlay::kernels {

class MovementKernels {
 public:
  virtual ~MovementKernels() = default;

  // out = in, cast as `convert` does. `in` broadcasts, may be immediate, and may be `out`.
  virtual void copy(const View& out, const View& in) = 0;
};

}  // namespace inlay::kernels
