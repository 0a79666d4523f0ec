// Running results other than sums, and products. All are optional. But for `product`, views are row-major
// [outer, length, inner] and not empty, and the scan runs along the middle axis.
#pragma once

#include "kernels/view.h"

namespace inlay::kernels {

class ScanKernels {
 public:
  virtual ~ScanKernels() = default;

  // As ReductionKernels::sum.
  virtual bool product(const View& /*out*/, const View& /*in*/) { return false; }
  virtual bool cumprod(const View& /*out*/, const View& /*in*/) { return false; }
  // The extreme so far, and the latest place that has it. NaN wins.
  virtual bool running_extreme(const View& /*out*/, int64_t* /*places*/, const View& /*in*/, bool /*largest*/) {
    return false;
  }
  // out[i] = factors[i] * out[i - 1] + terms[i], where the product is 0 if either side is, and at the start.
  virtual bool recurrence(const View& /*out*/, const View& /*factors*/, const View& /*terms*/) { return false; }
};

}  // namespace inlay::kernels
