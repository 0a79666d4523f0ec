// The further functions of two elements, and lerp.
#include "inlay/elementwise.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/binary_rules.h"
#include "ops/reduction/scaling.h"

namespace inlay::detail::methods {

using namespace core;

namespace {

DType inexact_type(const Operand& a, const Operand& b) { return inexact_dtype(result_type({a, b})); }

// Both operands as real tensors, in the dtype that the result is computed in.
struct RealPair {
  RealPair(const Operand& a, const Operand& b, DType result)
      : dtype(result), x(as_tensor(a, computed(result))), y(as_tensor(b, computed(result))) {
    require_arithmetic({a, b}, dtype, kernels::ordered);
  }

  DType dtype;
  Tensor x;
  Tensor y;
};

Tensor angle_of(const Operand& a, const Operand& b) {
  // `side` over the square of the distance, which could overflow. It is 0 at the origin.
  static constexpr auto slope = [](const Tensor& side, const Tensor& other) {
    const Tensor distance = side.hypot(other);
    return absorbing_div(absorbing_div(side, distance), distance);
  };
  return with_rules(
      map<op::Atan2>({a, b}, inexact_type(a, b)), a, b,
      [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, slope(y, x)); },
      [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, -slope(x, y)); }, Origin::pole);
}

Tensor distance_of(const Operand& a, const Operand& b) {
  // `side` over the distance, which could overflow.
  static constexpr auto slope = [](const Tensor& side, const Tensor& other) {
    const Scaling scaling(inlay::maximum(abs(side.detach()), abs(other.detach())));
    const Tensor scaled = scaling.applied(side);
    return absorbing_div(scaled, scaled.hypot(scaling.applied(other)));
  };
  return with_rules(
      map<op::Hypot>({a, b}, inexact_type(a, b)), a, b,
      [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, slope(x, y)); },
      [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, slope(y, x)); }, Origin::cusp);
}

Tensor with_sign_of(const Operand& a, const Operand& b) {
  const BinaryRule rule = [](const Tensor& g, const Tensor& x, const Tensor& y) {
    return chain(g, x.sign() * x.copysign(y).sign());
  };
  return with_rules(map<op::CopySign>({a, b}, inexact_type(a, b)), a, b, rule, flat);
}

Tensor next_towards(const Operand& a, const Operand& b) {
  const DType dtype = inexact_type(a, b);
  if (is_half(dtype)) fail("is not defined for {}; cast it first, with to(float32)", dtype);
  return with_rules(map<op::NextAfter>({a, b}, dtype), a, b, same, flat);
}

// x - y, which is 0 for equal infinities.
Tensor gap(const Tensor& x, const Tensor& y) { return inlay::where(x.isinf() & (x == y), 0, x - y); }

Tensor log_of_sum(const Operand& a, const Operand& b) {
  const Tensor out = [&] {
    const Unrecorded unrecorded;
    const auto [dtype, x, y] = RealPair(a, b, inexact_type(a, b));
    return (x.maximum(y) + (-gap(x, y).abs()).exp().log1p()).to(dtype);
  }();
  return with_rules(
      out, a, b, [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, gap(x, y).sigmoid()); },
      [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, gap(y, x).sigmoid()); });
}

Tensor times_log(const Operand& a, const Operand& b) {
  const auto [dtype, x, y] = RealPair(a, b, inexact_type(a, b));
  const Tensor logarithm = inlay::where((x == 0) & (y <= 0), 1, y).log();
  return inlay::where(y.isnan(), NAN, absorbing_mul(x, logarithm)).to(dtype);
}

template <bool Larger>
Tensor extreme_number(const Operand& a, const Operand& b) {
  const DType result = result_type({a, b});
  if (!is_floating_point(result)) return Larger ? inlay::maximum(a, b) : inlay::minimum(a, b);
  const auto [dtype, x, y] = RealPair(a, b, result);
  return inlay::where(y.isnan() | (Larger ? x >= y : x <= y), x, y).to(dtype);
}

Tensor interpolated(const Tensor& start, const Tensor& end, const Operand& weight, DType dtype) {
  Tensor out = map<op::Lerp>({start, end, weight}, dtype);
  if (Record record{out, {start, end, weight}}) {
    record([from = record.save_if(record.needs(2), start), to = record.save_if(record.needs(2), end),
            saved = record.save_operand(weight)](Backward& b) {
      const DType wide = computed(b.grad().dtype());
      const Tensor share = as_tensor(saved.get(), wide);
      if (b.wants(0)) b.give(0, chain(b.grad(), 1 - share));
      if (b.wants(1)) b.give(1, chain(b.grad(), share));
      if (b.wants(2)) b.give(2, chain(b.grad(), to.get().to(wide) - from.get().to(wide)));
    });
  }
  return out;
}

template <class Functor>
Tensor shifted(const Operand& x, const Operand& count) {
  return map<Functor>({x, count}, result_type({x, count}));
}

template <class Functor>
Tensor logical(const Operand& x, const Operand& y) {
  return map<Functor>({as_tensor(x, bool_), as_tensor(y, bool_)}, bool_);
}

}  // namespace

Tensor Elementwise::atan2(const Operand& other) const { return binary("atan2", self(this), other, angle_of); }
Tensor Elementwise::hypot(const Operand& other) const { return binary("hypot", self(this), other, distance_of); }
Tensor Elementwise::copysign(const Operand& other) const { return binary("copysign", self(this), other, with_sign_of); }
Tensor Elementwise::nextafter(const Operand& other) const {
  return binary("nextafter", self(this), other, next_towards);
}
Tensor Elementwise::logaddexp(const Operand& other) const { return binary("logaddexp", self(this), other, log_of_sum); }
Tensor Elementwise::xlogy(const Operand& other) const { return binary("xlogy", self(this), other, times_log); }
Tensor Elementwise::fmax(const Operand& other) const { return binary("fmax", self(this), other, extreme_number<true>); }
Tensor Elementwise::fmin(const Operand& other) const {
  return binary("fmin", self(this), other, extreme_number<false>);
}
Tensor Elementwise::logical_and(const Operand& other) const {
  return binary("logical_and", self(this), other, logical<op::And>);
}
Tensor Elementwise::logical_or(const Operand& other) const {
  return binary("logical_or", self(this), other, logical<op::Or>);
}
Tensor Elementwise::logical_xor(const Operand& other) const {
  return binary("logical_xor", self(this), other, logical<op::Xor>);
}

Tensor Elementwise::logical_not(Caller caller) const {
  const Scope scope("logical_not", caller);
  return ~self(this).to(bool_);
}

Tensor Elementwise::bitwise_left_shift(const Operand& count) const {
  return binary("bitwise_left_shift", self(this), count, shifted<op::ShiftLeft>);
}

Tensor Elementwise::bitwise_right_shift(const Operand& count) const {
  return binary("bitwise_right_shift", self(this), count, shifted<op::ShiftRight>);
}

Tensor Elementwise::lerp(const Tensor& end, const Operand& weight) const {
  const Tensor& start = self(this);
  return composed("lerp", weight.caller(), {&start, &end, &weight.tensor()}, [&] {
    const DType dtype = inexact_dtype(result_type({start, end, weight}));
    require_arithmetic({start, end, weight}, dtype, kernels::inexact);
    if (!is_complex(dtype)) return interpolated(start, end, weight, dtype);
    const Tensor share = as_tensor(weight, dtype);
    const auto between = [&](const Tensor& from, const Tensor& to) {
      return inlay::where(share.abs() < 0.5, from + share * (to - from), to - (to - from) * (1 - share)).to(dtype);
    };
    return unless_overflowed(between(start, end), [&] { return between(start / 2, end / 2) * 2; });
  });
}

}  // namespace inlay::detail::methods
