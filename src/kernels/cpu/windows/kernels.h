// The CPU's side of kernels/windows.h.
#pragma once

#include "kernels/windows.h"

namespace inlay::kernels::cpu {

class CpuWindows final : public WindowKernels {
 public:
  bool convolve(Convolution::Unknown unknown, const Convolution& convolution) override;
  bool max_pool(const View& out, int64_t* places, const View& in, const Slides& window) override;
  bool max_of_windows(const View& out, int64_t* places, const View& in, const Stretches& windows) override;
  bool mean_of_windows(const View& out, const View& in, const Stretches& windows) override;
};

}  // namespace inlay::kernels::cpu
