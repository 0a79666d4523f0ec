// What norm shares with other ops.
#pragma once

#include "ops/reduction/reducing.h"

namespace inlay::core {

// The 2-norm as float64, with no square that overflows or vanishes. Recording must be off.
Tensor euclidean_length(const Tensor& x, const Axes& axes, const Reducing& reducing);

// The chain rule for a length that keeps its axes, with slopes of 0 where it is 0. The rule is recorded with_cusps.
Tensor through_length(const Tensor& grad, const Tensor& length, const Tensor& slopes);

// x / max(its p-norm along the axes, least), even where that norm does not fit the dtype. x is not in a half type.
Tensor over_norm(const Tensor& x, double p, const Axes& axes, double least);
// The least that makes no difference but to a norm of 0.
double least_norm(DType dtype);

}  // namespace inlay::core
