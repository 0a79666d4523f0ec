// What the functions of one element share: how each is computed, and tied to its gradient.
#pragma once

#include <optional>

#include "autograd/record.h"
#include "ops/elementwise/map.h"

namespace inlay::core {

// From the incoming gradient and the op's input or result, which is never in a half type.
using Rule = Tensor (*)(const Tensor& g, const Tensor& value);
using Function = Tensor (*)(const Tensor& x, Caller caller);
// From the same value, a mask of where the derivative is infinite. See Note [Singular points].
using Poles = Tensor (*)(const Tensor& value);
using Forward = Tensor (*)(const Tensor& x);

// Each of these gives forward(given), and records how that depends on its input.
Tensor with_linear_rule(const Tensor& given, Forward forward, Function rule);
// `kernel` is a functor that does what the rule does.
Tensor with_rule_of_input(const Tensor& given, Forward forward, Rule rule, std::optional<Op> kernel = {});
Tensor with_rule_of_input(const Tensor& given, Forward forward, Rule rule, Poles poles);
// A result in a half type has lost digits, or overflowed, so `function` computes it again in float32.
Tensor with_rule_of_result(const Tensor& given, Forward forward, Function function, Rule rule, Poles poles = nullptr);

inline Tensor at_zero(const Tensor& x) { return x == 0; }
inline Tensor at_unit(const Tensor& x) { return (x == 1) | (x == -1); }

bool can_use_kernel(const Backward& b);
// A gradient in one step, which is either lazy or, where the engine allows, taken in place.
Tensor gradient_by_kernel(Op kernel, const Backward& b, const Tensor& value);
Tensor no_slope(const Tensor& g, Caller caller);

template <class Functor>
Tensor map_exact(const Tensor& x) {
  return map<Functor>({x}, x.dtype());
}

// The result of a function that is floating or complex even for integers.
template <class Functor>
Tensor map_inexact(const Tensor& x) {
  return map<Functor>({x}, inexact_dtype(x.dtype()));
}

template <class Functor>
Tensor rounded(const Tensor& x) {
  if (!is_floating_point(x.dtype())) {
    require_arithmetic({x}, x.dtype(), kernels::integers);
    return x.clone();
  }
  return with_linear_rule(x, map_exact<Functor>, no_slope);
}

}  // namespace inlay::core
