// The operators that <inlay/inlay.h> leaves to the program. This header may gain names in a later release.
#pragma once

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

/// Python's remainder, which has the sign of the divisor.
Tensor operator%(const Operand& a, const Operand& b);
Tensor operator<<(const Operand& a, const Operand& count);
Tensor operator>>(const Operand& a, const Operand& count);

/// logical_not, logical_and and logical_or. Both sides are always evaluated.
Tensor operator!(const Tensor& a);
Tensor operator&&(const Tensor& a, const Operand& b);
Tensor operator||(const Tensor& a, const Operand& b);

const Tensor& operator%=(const Tensor& target, const Operand& value);
const Tensor& operator<<=(const Tensor& target, const Operand& value);
const Tensor& operator>>=(const Tensor& target, const Operand& value);
const Tensor& operator&=(const Tensor& target, const Operand& value);
const Tensor& operator|=(const Tensor& target, const Operand& value);
const Tensor& operator^=(const Tensor& target, const Operand& value);

/// t[key] %= value and its kin write into t, once per cell however often the key names it.
void operator%=(Tensor&& target, const Operand& value);
void operator<<=(Tensor&& target, const Operand& value);
void operator>>=(Tensor&& target, const Operand& value);
void operator&=(Tensor&& target, const Operand& value);
void operator|=(Tensor&& target, const Operand& value);
void operator^=(Tensor&& target, const Operand& value);

}  // namespace inlay
#pragma GCC visibility pop
