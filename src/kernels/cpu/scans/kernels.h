// The CPU's side of kernels/scans.h.
#pragma once

#include "kernels/scans.h"

namespace inlay::kernels::cpu {

class CpuScans final : public ScanKernels {
 public:
  bool product(const View& out, const View& in) override;
  bool cumprod(const View& out, const View& in) override;
  bool running_extreme(const View& out, int64_t* places, const View& in, bool largest) override;
  bool recurrence(const View& out, const View& factors, const View& terms) override;
};

}  // namespace inlay::kernels::cpu
