// Discrete Fourier transforms. The kernel is optional.
#pragma once

#include "kernels/view.h"

namespace inlay::kernels {

// One transform for each line along the middle axis of two row-major [outer, length, inner] views, which are not empty
// and have one precision. Two complex views may be the same. A real one has an `inner` of 1, and goes with the first
// length / 2 + 1 terms of its spectrum, of which an inverse transform ignores the imaginary parts that should be 0.
struct FourierPass {
  int64_t length() const { return is_complex(in.dtype) ? out.shape[1] : in.shape[1]; }

  View out;
  View in;
  bool is_inverse;  // the sign of the exponent is +; always so for a real `out`, and never for a real `in`
  double scale;     // the factor on the sums
};

class FourierKernels {
 public:
  virtual ~FourierKernels() = default;

  virtual bool transform(const FourierPass& /*pass*/) { return false; }
};

}  // namespace inlay::kernels
