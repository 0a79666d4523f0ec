// The functions of two elements that need more than the table can say, and lerp.
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/derivatives.h"
#include "ops/reduction/scaling.h"

namespace inlay {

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

// x - y, which is 0 for equal infinities.
Tensor gap(const Tensor& x, const Tensor& y) { return where(x.isinf() & (x == y), 0, x - y); }

Tensor extreme_number(const Operand& a, const Operand& b, bool larger) {
  const DType result = result_type({a, b});
  if (!is_floating_point(result)) return larger ? maximum(a, b) : minimum(a, b);
  const auto [dtype, x, y] = RealPair(a, b, result);
  return where(y.isnan() | (larger ? x >= y : x <= y), x, y).to(dtype);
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

}  // namespace

Tensor core::op_nextafter(const Operand& a, const Operand& b) {
  const DType dtype = inexact_type(a, b);
  if (is_half(dtype)) fail<DTypeError>("is not defined for {}; cast it first, with to(float32)", dtype);
  return with_rules(map<op::NextAfter>({a, b}, dtype), a, b, same, flat);
}

Tensor core::op_logaddexp(const Operand& a, const Operand& b) {
  const Tensor out = [&] {
    const Unrecorded unrecorded;
    const auto [dtype, x, y] = RealPair(a, b, inexact_type(a, b));
    return (x.maximum(y) + (-gap(x, y).abs()).exp().log1p()).to(dtype);
  }();
  return with_rules(
      out, a, b, [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, gap(x, y).sigmoid()); },
      [](const Tensor& g, const Tensor& x, const Tensor& y) { return chain(g, gap(y, x).sigmoid()); });
}

Tensor core::op_xlogy(const Operand& a, const Operand& b) {
  const auto [dtype, x, y] = RealPair(a, b, inexact_type(a, b));
  const Tensor logarithm = where((x == 0) & (y <= 0), 1, y).log();
  return where(y.isnan(), NAN, absorbing_mul(x, logarithm)).to(dtype);
}

// Not re + im * i, in which an infinity would make a NaN and a zero would lose its sign.
Tensor core::op_make_complex(const Operand& re, const Operand& im) {
  const auto [dtype, x, y] = RealPair(re, im, inexact_type(re, im));
  Tensor z = empty(broadcast_shapes(x.shape(), y.shape()), {complex_dtype(dtype), common_device({x, y})});
  z.real().copy_(x);
  z.imag().copy_(y);
  return z;
}

Tensor core::op_polar(const Operand& radius, const Operand& radians) {
  const auto [dtype, length, turn] = RealPair(radius, radians, inexact_type(radius, radians));
  return make_complex(length * turn.cos(), length * turn.sin());
}

Tensor core::op_fmax(const Operand& a, const Operand& b) { return extreme_number(a, b, true); }
Tensor core::op_fmin(const Operand& a, const Operand& b) { return extreme_number(a, b, false); }

Tensor core::op_lerp(const Tensor& start, const Tensor& end, const Operand& weight) {
  const DType dtype = inexact_dtype(result_type({start, end, weight}));
  require_arithmetic({start, end, weight}, dtype, kernels::inexact);
  if (!is_complex(dtype)) return interpolated(start, end, weight, dtype);
  const Tensor share = as_tensor(weight, dtype);
  const auto between = [&](const Tensor& from, const Tensor& to) {
    return where(share.abs() < 0.5, from + share * (to - from), to - (to - from) * (1 - share)).to(dtype);
  };
  return unless_overflowed(between(start, end), [&] { return between(start / 2, end / 2) * 2; });
}

}  // namespace inlay
