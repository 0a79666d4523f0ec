// Division that leaves a remainder.
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/derivatives.h"

namespace inlay {

using namespace core;

namespace {

// A 0-d tensor may be wider than the result, and must not wrap before it divides. Between uint64 and a signed dtype it
// has to, since float64 would round both.
DType wide_enough_for(DType dtype, Input x, Input y) {
  DType wide = dtype;
  for (const Impl* t : {x.tensor, y.tensor}) {
    if (t != nullptr) wide = promote_types(wide, t->dtype);
  }
  return is_integer(wide) ? wide : total_dtype(dtype);
}

template <class Functor>
Tensor divided(const Operand& x, const Operand& y) {
  const DType dtype = result_type({x, y});
  if (!is_integer(dtype)) return map<Functor>({x, y}, dtype);

  constexpr const char* by_zero = "an integer cannot be divided by zero";
  require_arithmetic({x, y}, dtype, Functor::kinds);
  if (y.is_number() && y.number().real() == 0) fail("{}", by_zero);
  Tensor out = map(op_of<Functor>, {x, y}, wide_enough_for(dtype, x, y), dtype);
  if (y.is_number() || out.numel() == 0) return out;
  const Tensor has_zero = (y.tensor() == 0).any();
  require_none(has_zero, by_zero);
  // A GPU throws later, and until then a form that works in place must change nothing.
  return traits_of(has_zero).runs_at_once ? out : inlay::where(has_zero, x, out).to(dtype);
}

}  // namespace

Tensor core::op_floor_divide(const Operand& x, const Operand& y) {
  return with_rules(divided<op::FloorDivide>(x, y), x, y, flat, flat);
}

Tensor core::op_remainder(const Operand& a, const Operand& b) {
  const BinaryRule for_divisor = [](const Tensor& g, const Tensor& x, const Tensor& y) {
    return chain(g, -x.floor_divide(y));
  };
  return with_rules(divided<op::Remainder>(a, b), a, b, same, for_divisor);
}

Tensor core::op_fmod(const Operand& a, const Operand& b) {
  const BinaryRule for_divisor = [](const Tensor& g, const Tensor& x, const Tensor& y) {
    return chain(g, -((x - x.fmod(y)) / y).round());
  };
  return with_rules(divided<op::Fmod>(a, b), a, b, same, for_divisor);
}

Tensor core::op_div(const Tensor& a, const Operand& b, std::string_view rounding) {
  if (rounding == "floor") return floor_divide(a, b);
  if (rounding != "trunc") fail(R"(the rounding must be "floor" or "trunc", not "{}")", rounding);
  const DType dtype = result_type({a, b});
  if (!is_integer(dtype)) return (a.to(computed(dtype)) / b).trunc().to(dtype);
  return floor_divide(a - divided<op::Fmod>(a, b), b);
}

}  // namespace inlay
