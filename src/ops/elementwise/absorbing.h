// Note [Absorbing zeros]. What is masked out has a gradient of exactly zero, but its local derivative may be infinite
// or NaN, and the product would poison every sum that it reaches. So gradient rules multiply and divide with these,
// which give zero wherever the gradient is zero. They are ops with rules of their own, rather than
// where(g == 0, 0, g * d), because a gradient that happens to be zero still has a derivative. Note [Singular points]
// deals with the zeros that must not be absorbed.
//
// Half types give float32, so that a rule rounds only once, when the engine fits its result to the input.
#pragma once

#include "ops/elementwise/map.h"

namespace inlay::core {

// g * d and g / d, or 0 where g is 0.
Tensor absorbing_mul(const Tensor& g, const Operand& d);
Tensor absorbing_div(const Tensor& g, const Operand& d);

// The chain rule, for a derivative of d or of 1 / d: the above with d conjugated.
Tensor chain(const Tensor& g, const Operand& d);
Tensor chain_inverse(const Tensor& g, const Operand& d);
// The same for a factor that has no history. Its zeros are a mask, so they absorb too.
Tensor chain_constant(const Tensor& g, const Operand& factor);

Operand conjugate(const Operand& z);

// Products absorb whole rows, and only when they must, since that takes several passes over their operands.

// False if an element may be infinite or NaN. On a GPU, where a look would wait, it is always false.
bool is_known_finite(const Tensor& t);
// The tensor, with 0 for each infinity and NaN that is not used. The mask is joined, by "or", along the axes in which
// the tensor was broadcast to it.
Tensor finite_unless_used(const Tensor& t, const Tensor& is_used);

}  // namespace inlay::core
