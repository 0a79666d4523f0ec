// Ops that walk a byte mask beside their data, with no counting.
#pragma once

#include "ops/elementwise/arithmetic.h"

namespace inlay::core {

// target = value where the mask is set. Both broadcast to the target.
void fill_where(const Tensor& target, const Tensor& mask, Input value);
// target op= number where the mask, which broadcasts to it, is set.
void masked_update(Arithmetic kind, const Tensor& target, const Tensor& mask, const Scalar& number);
// The same for a tensor of the target's shape and device. It has no gradient rule, so nothing may need one.
void masked_update(Arithmetic kind, const Tensor& target, const Tensor& mask, const Tensor& values);

}  // namespace inlay::core
