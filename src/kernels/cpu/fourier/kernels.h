// The CPU's side of kernels/fourier.h.
#pragma once

#include "kernels/fourier.h"

namespace inlay::kernels::cpu {

class CpuFourier final : public FourierKernels {
 public:
  // It declines if FFTW is not installed.
  bool transform(const FourierPass& pass) override;
};

}  // namespace inlay::kernels::cpu
