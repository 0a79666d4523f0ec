// The composition behind the fused kernels: each step of a program by the kernel of its own op.
#pragma once

#include "inlay/device.h"
#include "kernels/backend.h"

namespace inlay::core {

// As FusedKernels::store.
void run_unfused(const kernels::View& out, const kernels::Program& program, Device device);

// out = mask ? value : in, as MaskedKernels::fill, but the mask may be immediate and it never declines.
void run_fill(kernels::Backend& backend, const kernels::View& out, const kernels::View& in, const kernels::View& mask,
              const kernels::View& value);

}  // namespace inlay::core
