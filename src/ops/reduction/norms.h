// What norm shares with other ops.
#pragma once

#include "ops/reduction/reducing.h"

namespace inlay::core {

// The 2-norm as float64, with no square that overflows or vanishes. Recording must be off.
Tensor euclidean_length(const Tensor& x, const Axes& axes, const Reducing& reducing);

}  // namespace inlay::core
