// The operators of <inlay/operators.h>.
#include "indexing/operators.h"
#include "inlay/operators.h"
#include "ops/elementwise/map.h"

namespace inlay {

using namespace core;

namespace {

using Method = Tensor (Tensor::*)(const Operand& other) const;

// The left operand may be a number.
Tensor apply(const char* name, Method method, const Operand& a, const Operand& b) {
  const Scope scope(name, a.caller());
  return a.is_number() ? (as_tensor(a, result_type({a, b})).*method)(b) : (a.tensor().*method)(b);
}

const Tensor& update(Method method, const Tensor& target, const Operand& value) {
  (target.*method)(value);
  return target;
}

void update_temporary(Method method, Tensor& target, const Operand& value) {
  change_through(target, value, [&](const Tensor& cells) { update(method, cells, value); });
}

}  // namespace

Tensor operator%(const Operand& a, const Operand& b) { return apply("remainder", &Tensor::remainder, a, b); }
Tensor operator<<(const Operand& a, const Operand& count) {
  return apply("bitwise_left_shift", &Tensor::bitwise_left_shift, a, count);
}
Tensor operator>>(const Operand& a, const Operand& count) {
  return apply("bitwise_right_shift", &Tensor::bitwise_right_shift, a, count);
}

Tensor operator!(const Tensor& a) { return a.logical_not({{}, nullptr, 0}); }
Tensor operator&&(const Tensor& a, const Operand& b) { return a.logical_and(b); }
Tensor operator||(const Tensor& a, const Operand& b) { return a.logical_or(b); }

// clang-format off
const Tensor& operator%=(const Tensor& target, const Operand& value) { return update(&Tensor::remainder_, target, value); }
const Tensor& operator<<=(const Tensor& target, const Operand& value) { return update(&Tensor::bitwise_left_shift_, target, value); }
const Tensor& operator>>=(const Tensor& target, const Operand& value) { return update(&Tensor::bitwise_right_shift_, target, value); }
const Tensor& operator&=(const Tensor& target, const Operand& value) { return update(&Tensor::bitwise_and_, target, value); }
const Tensor& operator|=(const Tensor& target, const Operand& value) { return update(&Tensor::bitwise_or_, target, value); }
const Tensor& operator^=(const Tensor& target, const Operand& value) { return update(&Tensor::bitwise_xor_, target, value); }

void operator%=(Tensor&& target, const Operand& value) { update_temporary(&Tensor::remainder_, target, value); }
void operator<<=(Tensor&& target, const Operand& value) { update_temporary(&Tensor::bitwise_left_shift_, target, value); }
void operator>>=(Tensor&& target, const Operand& value) { update_temporary(&Tensor::bitwise_right_shift_, target, value); }
void operator&=(Tensor&& target, const Operand& value) { update_temporary(&Tensor::bitwise_and_, target, value); }
void operator|=(Tensor&& target, const Operand& value) { update_temporary(&Tensor::bitwise_or_, target, value); }
void operator^=(Tensor&& target, const Operand& value) { update_temporary(&Tensor::bitwise_xor_, target, value); }
// clang-format on

}  // namespace inlay
