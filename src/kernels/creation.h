// Kernels that make elements from nothing.
#pragma once

#include "kernels/view.h"

namespace inlay::kernels {

struct Sequence;  // sequence.h

class CreationKernels {
 public:
  virtual ~CreationKernels() = default;

  // Sets element i of the row-major `out` to element i of the sequence, cast to out's dtype.
  virtual void generate(const View& out, const Sequence& sequence) = 0;
};

}  // namespace inlay::kernels
