// Kernels that combine the elements along some axes. `in` is not for storage only. Unless it says otherwise, `out` is
// row-major and has in's rank, with size 1 on the axes to reduce.
#pragma once

#include "kernels/view.h"

namespace inlay::kernels {

enum class Extreme {
  max,     // `out` has in's dtype, and NaN wins
  min,     //
  argmax,  // `out` is int64: the row-major position, within the reduced axes, of the first NaN or else first extreme
  argmin,  //
};

constexpr bool gives_position(Extreme extreme) { return extreme == Extreme::argmax || extreme == Extreme::argmin; }
constexpr bool seeks_largest(Extreme extreme) { return extreme == Extreme::max || extreme == Extreme::argmax; }

class ReductionKernels {
 public:
  virtual ~ReductionKernels() = default;

  // out = the sum / divisor, in any dtype. Bools and integers add up in int64, and their divisor is 1. Other sums stay
  // accurate at 10^8 elements, and are infinite only if an element is or the quotient does not fit.
  virtual void sum(const View& out, const View& in, double divisor) = 0;
  // `in` is never complex, nor empty along a reduced axis.
  virtual void find_extreme(Extreme extreme, const View& out, const View& in) = 0;
  // `out` is row-major and has in's shape and dtype, which is int64, floating or complex. It is not 0-d.
  virtual void cumsum(const View& out, const View& in, int axis) = 0;
};

}  // namespace inlay::kernels
