// Tensor's methods that work on each element. Operands broadcast and promote as in PyTorch.
#pragma once

#include "inlay/methods/forward.h"

#pragma GCC visibility push(default)
namespace inlay::detail::methods {

class Elementwise {
 public:
  // ---- The functions of <inlay/elementwise.h> ----

  Tensor neg(Caller = {}) const;
  Tensor abs(Caller = {}) const;
  Tensor sign(Caller = {}) const;
  Tensor floor(Caller = {}) const;
  Tensor round(Caller = {}) const;
  Tensor exp(Caller = {}) const;
  Tensor log(Caller = {}) const;
  Tensor log1p(Caller = {}) const;
  Tensor sqrt(Caller = {}) const;
  Tensor rsqrt(Caller = {}) const;
  Tensor sin(Caller = {}) const;
  Tensor cos(Caller = {}) const;
  Tensor tanh(Caller = {}) const;
  Tensor sigmoid(Caller = {}) const;
  Tensor erf(Caller = {}) const;
  Tensor relu(Caller = {}) const;
  Tensor real(Caller = {}) const;
  Tensor imag(Caller = {}) const;
  Tensor conj(Caller = {}) const;
  Tensor isnan(Caller = {}) const;
  Tensor isinf(Caller = {}) const;
  Tensor isfinite(Caller = {}) const;
  Tensor pow(const Operand& exponent) const;
  Tensor minimum(const Operand& other) const;
  Tensor maximum(const Operand& other) const;
  Tensor clamp(const std::optional<Operand>& low, const std::optional<Operand>& high, Caller = {}) const;
  Tensor clamp(const Operand& low) const;
  Tensor clamp_min(const Operand& low) const;
  Tensor clamp_max(const Operand& high) const;
  /// This tensor where the mask is set, and `other` elsewhere.
  Tensor where(const Tensor& mask, const Operand& other) const;
  bool equal(const Tensor& other, Caller = {}) const;
  bool allclose(const Tensor& other, Caller = {}) const;
  bool allclose(const Tensor& other, const Tolerance& tolerance, Caller = {}) const;

  // ---- The operators ----

  Tensor add(const Operand& other) const;
  Tensor sub(const Operand& other) const;
  Tensor mul(const Operand& other) const;
  Tensor div(const Operand& other) const;
  Tensor eq(const Operand& other) const;
  Tensor ne(const Operand& other) const;
  Tensor lt(const Operand& other) const;
  Tensor le(const Operand& other) const;
  Tensor gt(const Operand& other) const;
  Tensor ge(const Operand& other) const;
  Tensor bitwise_and(const Operand& other) const;
  Tensor bitwise_or(const Operand& other) const;
  Tensor bitwise_xor(const Operand& other) const;
  Tensor bitwise_not(Caller = {}) const;
  /// A count that is negative, or no less than the width, shifts every bit out.
  Tensor bitwise_left_shift(const Operand& count) const;
  Tensor bitwise_right_shift(const Operand& count) const;
  /// These take any dtype, and give bool.
  Tensor logical_not(Caller = {}) const;
  Tensor logical_and(const Operand& other) const;
  Tensor logical_or(const Operand& other) const;
  Tensor logical_xor(const Operand& other) const;

  // ---- Rounding and division. Integers stay exact, and dividing one by zero is an error. ----

  Tensor ceil(Caller = {}) const;
  Tensor trunc(Caller = {}) const;
  /// To so many places after the point, or before it if negative.
  Tensor round(int64_t decimals, Caller = {}) const;
  /// x - trunc(x).
  Tensor frac(Caller = {}) const;
  /// Python's // and %.
  Tensor floor_divide(const Operand& divisor) const;
  Tensor remainder(const Operand& divisor) const;
  /// C's remainder, which has the sign of the dividend.
  Tensor fmod(const Operand& divisor) const;
  /// The quotient, rounded by "floor" or "trunc".
  Tensor div(const Operand& divisor, std::string_view rounding) const;

  // ---- Powers, logarithms and trigonometry. All but the first give float32 for bools and integers. ----

  Tensor square(Caller = {}) const;
  Tensor reciprocal(Caller = {}) const;
  Tensor exp2(Caller = {}) const;
  Tensor expm1(Caller = {}) const;
  Tensor log2(Caller = {}) const;
  Tensor log10(Caller = {}) const;
  Tensor tan(Caller = {}) const;
  Tensor asin(Caller = {}) const;
  Tensor acos(Caller = {}) const;
  Tensor atan(Caller = {}) const;
  Tensor sinh(Caller = {}) const;
  Tensor cosh(Caller = {}) const;
  Tensor asinh(Caller = {}) const;
  Tensor acosh(Caller = {}) const;
  Tensor atanh(Caller = {}) const;
  /// From here on the numbers must be real.
  Tensor erfc(Caller = {}) const;
  Tensor erfinv(Caller = {}) const;
  Tensor lgamma(Caller = {}) const;
  Tensor digamma(Caller = {}) const;
  /// The derivative of digamma of this order.
  Tensor polygamma(int64_t order, Caller = {}) const;
  /// log(x / (1 - x)), with x first limited to [eps, 1 - eps].
  Tensor logit(std::optional<double> eps = {}, Caller = {}) const;
  /// The angle of the point (other, this).
  Tensor atan2(const Operand& other) const;
  Tensor hypot(const Operand& other) const;
  Tensor logaddexp(const Operand& other) const;
  /// this * log(other), which is 0 where this is.
  Tensor xlogy(const Operand& other) const;

  // ---- Signs, NaNs and neighbours ----

  Tensor signbit(Caller = {}) const;
  Tensor copysign(const Operand& other) const;
  /// The next float32 or float64 in the direction of `other`.
  Tensor nextafter(const Operand& other) const;
  /// As maximum and minimum, but NaN loses.
  Tensor fmax(const Operand& other) const;
  Tensor fmin(const Operand& other) const;
  /// Replaces NaN, and each infinity: by default with the nearest finite number.
  Tensor nan_to_num(double nan = 0, std::optional<double> posinf = {}, std::optional<double> neginf = {},
                    Caller = {}) const;
  /// Where |this - other| <= atol + rtol * |other|.
  Tensor isclose(const Tensor& other, Caller = {}) const;
  Tensor isclose(const Tensor& other, const Tolerance& tolerance, Caller = {}) const;
  /// this + weight * (end - this), which is exactly `end` at a weight of 1.
  Tensor lerp(const Tensor& end, const Operand& weight) const;
};

}  // namespace inlay::detail::methods
#pragma GCC visibility pop
