// Transcendental functions on vectors of float or double, good to a few units in the last place over the whole range.
// Compiled once for each instruction set, so the guard toggles.
#if defined(INLAY_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_MATH_INL_H
#undef INLAY_MATH_INL_H
#else
#define INLAY_MATH_INL_H
#endif

#include <cmath>
#include <limits>

#include "kernels/cpu/series.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE::math {

template <class V>
HWY_INLINE auto bits_of(V v) {
  return hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), v);
}
template <class T, class Bits>
HWY_INLINE Vec<T> from_bits(Bits bits) {
  return hn::BitCast(hn::ScalableTag<T>(), bits);
}

template <class V, size_t N>
HWY_INLINE V polynomial(V x, const std::array<double, N>& coefficients) {
  V sum = splat<LaneOf<V>>(coefficients[N - 1]);
#pragma GCC unroll 32
  for (size_t k = 2; k <= N; ++k) sum = hn::MulAdd(sum, x, splat<LaneOf<V>>(coefficients[N - k]));
  return sum;
}

// exp(x) = 2^n * (1 + fraction). `shifted` is n + Series::rounder, whose low bits are n's.
template <class T>
struct ExpParts {
  Vec<T> shifted;
  Vec<T> fraction;

  HWY_INLINE explicit ExpParts(Vec<T> x) {
    using S = Series<T>;
    shifted = hn::MulAdd(x, splat<T>(1.4426950408889634), splat<T>(S::rounder));
    const Vec<T> n = shifted - splat<T>(S::rounder);
    const Vec<T> r = hn::NegMulAdd(n, splat<T>(S::ln2_low), hn::NegMulAdd(n, splat<T>(S::ln2_high), x));
    fraction = hn::MulAdd(r * r, polynomial(r, S::exp), r);
  }
  // n + offset, as an unsigned integer.
  HWY_INLINE auto exponent(int offset) const {
    return bits_of(shifted) - bits_of(splat<T>(Series<T>::rounder - offset));
  }
};

template <class V, class T = LaneOf<V>>
HWY_INLINE V exp(V x) {
  using S = Series<T>;
  // Computing a zero by underflow is slow on some CPUs, and masked scores ask for many.
  const auto vanishes = x < splat<T>(S::exp_lowest);
  const V highest = splat<T>(S::exp_highest);
  const ExpParts<T> parts(hn::IfThenZeroElse(vanishes, hn::IfThenElse(x > highest, highest, x)));
  // 2^n goes in as two factors, since alone it may be out of range where the result is not.
  const auto both = parts.exponent(2 * S::bias);
  const auto half = hn::ShiftRight<1>(both);
  const V first = from_bits<T>(hn::ShiftLeft<S::digits>(half));
  const V second = from_bits<T>(hn::ShiftLeft<S::digits>(both - half));
  return hn::IfThenZeroElse(vanishes, hn::MulAdd(parts.fraction, first, first) * second);
}

template <class V, class T = LaneOf<V>>
HWY_INLINE V log(V x) {
  using S = Series<T>;
  const V one = splat<T>(1);
  const V infinity = splat<T>(INFINITY);
  const V unit = splat<T>(S::unit);
  const auto subnormal = x < splat<T>(std::numeric_limits<T>::min());
  // x = 2^n * (1 + f), with 1 + f between the roots of 1/2 and 2.
  const auto root = bits_of(splat<T>(0.7071067811865476));
  const auto moved = bits_of(hn::IfThenElse(subnormal, x * unit, x)) + (bits_of(one) - root);
  const auto biased = hn::ShiftRight<S::digits>(moved);
  const V f = from_bits<T>(moved - hn::ShiftLeft<S::digits>(biased) + root) - one;
  const V n = from_bits<T>(hn::Or(biased, bits_of(unit))) -
              hn::IfThenElse(subnormal, splat<T>(S::unit + S::bias + S::digits), splat<T>(S::unit + S::bias));
  // log(1 + f) = 2 atanh(s), and 2s = f - s * f.
  const V s = f / (f + splat<T>(2));
  const V square = s * s;
  const V rest = hn::NegMulAdd(s, hn::NegMulAdd(square, polynomial(square, S::log), f), n * splat<T>(S::ln2_low));
  const V result = hn::MulAdd(n, splat<T>(S::ln2_high), f + rest);
  const V zero = splat<T>(0);
  const V special = hn::IfThenElse(x == zero, hn::Neg(infinity), hn::IfThenElse(x < zero, splat<T>(NAN), x));
  return hn::IfThenElse(hn::And(x > zero, x < infinity), result, special);
}

template <class V, class T = LaneOf<V>>
HWY_INLINE V log1p(V x) {
  const V one = splat<T>(1);
  const V sum = x + one;
  const V lost = (x - (sum - one)) / sum;  // what rounding the sum took from its logarithm
  return hn::IfThenElse(sum == one, x, log(sum) + hn::IfThenZeroElse(hn::IsNaN(lost), lost));
}

template <class V, class T = LaneOf<V>>
HWY_INLINE V tanh(V x) {
  const V size = hn::Abs(x);
  const V saturated = splat<T>(20);
  const ExpParts<T> parts(hn::IfThenElse(size > saturated, saturated, size) * splat<T>(2));
  const V power = from_bits<T>(hn::ShiftLeft<Series<T>::digits>(parts.exponent(Series<T>::bias)));
  const V expm1 = hn::MulAdd(power, parts.fraction, power - splat<T>(1));
  return hn::CopySign(expm1 / (expm1 + splat<T>(2)), x);
}

template <class V, class T = LaneOf<V>>
HWY_INLINE V sigmoid(V x) {
  const V one = splat<T>(1);
  const V small = exp(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < splat<T>(0), small, one) / (one + small);
}

// The functions from here on need a fused multiply-add.

template <class V, class T = LaneOf<V>>
HWY_INLINE V erfinv(V x) {
  using Fits = ErfinvFits<T>;
  const auto at = [](V t, const auto& fit) HWY_ATTR { return polynomial(t - splat<T>(fit.centre), fit.coefficients); };
  const V w = hn::Neg(log(hn::NegMulAdd(x, x, splat<T>(1))));
  V ratio = at(w, Fits::middle);
  const auto is_in_tail = w > splat<T>(Fits::middle.end);
  if (!hn::AllFalse(hn::ScalableTag<T>(), is_in_tail)) {
    const V root = hn::Sqrt(w);
    ratio = hn::IfThenElse(is_in_tail, at(root, Fits::tail), ratio);
    if constexpr (std::is_same_v<T, double>)
      ratio = hn::IfThenElse(w > splat<T>(Fits::tail.end), at(root, Fits::far_tail), ratio);
    ratio = hn::IfThenElse(hn::IsInf(w), w, ratio);
  }
  return ratio * x;
}

// For the rare vector that the C library must see.
template <class T, class Function>
HWY_NOINLINE Vec<T> lane_by_lane(Vec<T> a, Vec<T> b, Function function) {
  T firsts[lanes<T>];
  T seconds[lanes<T>];
  const WholeVector<T> all{0};
  all.store(a, firsts);
  all.store(b, seconds);
  for (int64_t i = 0; i < lanes<T>; ++i) firsts[i] = function(firsts[i], seconds[i]);
  return all.load(firsts);
}

// It is exact. A quotient that has digits to spare is at most one too large, and the product is never rounded.
template <class V, class T = LaneOf<V>>
HWY_INLINE V fmod(V a, V b) {
  const V size = hn::Abs(a);
  const V divisor = hn::Abs(b);
  const V quotient = hn::Floor(size / divisor);
  const auto is_hard = hn::Or(quotient >= splat<T>(Series<T>::unit), hn::IsInf(divisor));
  if (!hn::AllFalse(hn::ScalableTag<T>(), is_hard))
    return lane_by_lane<T>(a, b, [](T x, T y) { return std::fmod(x, y); });
  const V left = hn::NegMulAdd(quotient, divisor, size);
  return hn::CopySign(hn::IfThenElse(left < splat<T>(0), left + divisor, left), a);
}

template <bool Cosine, class V, class T = LaneOf<V>>
HWY_INLINE V sine_or_cosine(V x) {
  using S = Series<T>;
  constexpr int top = 8 * sizeof(T) - 1;
  const V size = hn::Abs(x);
  const V one = splat<T>(1);
  const V shifted = hn::MulAdd(size, splat<T>(0.6366197723675814), splat<T>(S::rounder));
  V r = size;
  for (const double part : S::half_pi) r = hn::NegMulAdd(shifted - splat<T>(S::rounder), splat<T>(part), r);
  const V square = r * r;
  const V sine = hn::MulAdd(r * square, polynomial(square, S::sin), r);
  const V cosine = hn::MulAdd(square, polynomial(square, S::cos), one);
  const auto quadrant = bits_of(Cosine ? shifted + one : shifted);
  const auto odd = hn::Or(from_bits<T>(hn::ShiftLeft<top>(quadrant)), one) < splat<T>(0);
  const V flip = from_bits<T>(hn::ShiftLeft<top - 1>(quadrant));
  const V sign = hn::And(Cosine ? flip : hn::Xor(flip, x), splat<T>(-0.0));
  const V result = hn::Xor(hn::IfThenElse(odd, cosine, sine), sign);
  if (hn::AllFalse(hn::ScalableTag<T>(), size > splat<T>(S::huge_angle))) return result;
  return lane_by_lane<T>(x, result, [](T angle, T found) {
    if (!(std::fabs(angle) > S::huge_angle)) return found;
    return Cosine ? std::cos(angle) : std::sin(angle);
  });
}

// For size >= 0, exp(size^2 / 2) times the normal distribution's tail beyond it.
template <class V, class T = LaneOf<V>>
HWY_INLINE V scaled_tail(V size) {
  const V pivot = splat<T>(Series<T>::tail_pivot);
  const V inverse = splat<T>(1) / (size + pivot);
  return polynomial((size - pivot) * inverse, Series<T>::tail) * inverse;
}

template <class V, class T = LaneOf<V>>
HWY_INLINE V erf(V x) {
  const V limit = splat<T>(6);
  const V size = hn::IfThenElse(hn::Abs(x) > limit, limit, hn::Abs(x));
  const V square = size * size;
  const V tail = exp(hn::Neg(square)) * scaled_tail(size * splat<T>(1.4142135623730951));
  const V near = hn::MulAdd(size, polynomial(square, Series<T>::erf), size);
  return hn::CopySign(hn::IfThenElse(size < splat<T>(0.75), near, hn::NegMulAdd(tail, splat<T>(2), splat<T>(1))), x);
}

}  // namespace inlay::kernels::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
