// Note [Absorbing zeros]. What is masked out has a gradient of exactly zero, but its local derivative may be infinite
// or NaN, and the product would poison every sum that it reaches. So gradient rules multiply and divide with these,
// which give zero wherever the gradient is zero. They are ops with rules of their own, rather than
// where(g == 0, 0, g * d), because a gradient that happens to be zero still has a derivative.
//
// Half types give float32, so that a rule rounds only once, when the engine fits its result to the input.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core {

// g * d and g / d, or 0 where g is 0.
Tensor absorbing_mul(const Tensor& g, const Operand& d);
Tensor absorbing_div(const Tensor& g, const Operand& d);

// The chain rule, for a derivative of d or of 1 / d: the above with d conjugated, unless NoAbsorbingZeros is in force.
Tensor chain(const Tensor& g, const Operand& d);
Tensor chain_inverse(const Tensor& g, const Operand& d);

Operand conjugate(const Operand& z);

}  // namespace inlay::core
