// What var shares with other ops.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core {

// (x - its mean along the axes) * unit, in at least float32. The unit is a power of two no more than 1/2, so that the
// difference cannot overflow. It is as exact as if the mean had not been rounded.
Tensor deviations(const Tensor& x, const Axes& axes, double unit);

// Cosines that rounding may have taken beyond 1, brought back. Unlike a clamp, it leaves their derivatives.
Tensor at_most_one(const Tensor& cosines);

}  // namespace inlay::core
