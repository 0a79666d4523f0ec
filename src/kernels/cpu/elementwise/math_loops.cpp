// Vector forms of the transcendental functors. A target without real vectors leaves them to the C library.
#include <algorithm>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/math_loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/elementwise/libmvec-inl.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V absorbing_mul(V g, V d) {
  return hn::IfThenZeroElse(g == splat<LaneOf<V>>(0), g * d);
}

template <class V>
struct CurvePoint {
  V cdf;
  V density;
};

template <class V, class T = LaneOf<V>>
HWY_INLINE CurvePoint<V> point_on(op::NormalCurve, V x) {
  const V end = splat<T>(Series<T>::tail_end);
  const V size = hn::IfThenElse(hn::Abs(x) > end, end, hn::Abs(x));
  // exp magnifies the rounding error of the square, so that is put back.
  const V half = size * splat<T>(-0.5);
  const V exponent = half * size;
  const V rough = math::exp(exponent);
  const V bell = hn::MulAdd(rough, hn::MulSub(half, size, exponent), rough);
  const V tail = bell * math::scaled_tail(size);
  return {hn::IfThenElse(x < splat<T>(0), tail, splat<T>(1) - tail), bell * splat<T>(0.3989422804014327)};
}

template <class V, class T = LaneOf<V>>
HWY_INLINE CurvePoint<V> point_on(op::TanhCurve, V x) {
  const V one = splat<T>(1);
  const V linear = splat<T>(op::TanhCurve::linear);
  const V square = x * x;
  const V small = math::exp(hn::Neg(hn::Abs(x)) * hn::MulAdd(square, splat<T>(op::TanhCurve::cubic), linear));
  const V body = one / (one + small);
  const V tail = small * body;
  return {hn::IfThenElse(x < splat<T>(0), tail, body),
          absorbing_mul(tail * body, hn::MulAdd(square, splat<T>(3 * op::TanhCurve::cubic), linear))};
}

// clang-format off
template <class V> HWY_INLINE V vector_form(op::Exp, V x, V) { return math::exp(x); }
template <class V> HWY_INLINE V vector_form(op::Log, V x, V) { return math::log(x); }
template <class V> HWY_INLINE V vector_form(op::Log1p, V x, V) { return math::log1p(x); }
template <class V> HWY_INLINE V vector_form(op::Sin, V x, V) { return math::sine_or_cosine<false>(x); }
template <class V> HWY_INLINE V vector_form(op::Cos, V x, V) { return math::sine_or_cosine<true>(x); }
template <class V> HWY_INLINE V vector_form(op::Tanh, V x, V) { return math::tanh(x); }
template <class V> HWY_INLINE V vector_form(op::Sigmoid, V x, V) { return math::sigmoid(x); }
template <class V> HWY_INLINE V vector_form(op::Erf, V x, V) { return math::erf(x); }
template <class V> HWY_INLINE V vector_form(op::Erfinv, V x, V) { return math::erfinv(x); }
template <class V> HWY_INLINE V vector_form(op::Fmod, V a, V b) { return math::fmod(a, b); }
// clang-format on

template <class V>
HWY_INLINE auto was_rounded_up(V remainder, V divisor) {
  const V zero = splat<LaneOf<V>>(0);
  return hn::AndNot(remainder == zero, hn::Xor(remainder < zero, divisor < zero));
}

template <class V>
HWY_INLINE V vector_form(op::Remainder, V a, V b) {
  const V remainder = math::fmod(a, b);
  return hn::IfThenElse(was_rounded_up(remainder, b), remainder + b, hn::CopySign(remainder, b));
}

template <class V, class T = LaneOf<V>>
HWY_INLINE V vector_form(op::FloorDivide, V a, V b) {
  const V zero = splat<T>(0);
  const V remainder = math::fmod(a, b);
  const V quotient = hn::Round((a - remainder) / b) - hn::IfThenElseZero(was_rounded_up(remainder, b), splat<T>(1));
  const V unrounded = a / b;
  return hn::IfThenElse(b == zero, unrounded,
                        hn::IfThenElse(quotient == zero, hn::CopySign(zero, unrounded), quotient));
}

// The bits of the size go up by one, or down.
template <class V, class T = LaneOf<V>>
HWY_INLINE V vector_form(op::NextAfter, V from, V to) {
  const V least = splat<T>(std::numeric_limits<T>::denorm_min());
  const V larger = math::from_bits<T>(math::bits_of(from) + math::bits_of(least));
  const V smaller = math::from_bits<T>(math::bits_of(from) - math::bits_of(least));
  const V moved = hn::IfThenElse(hn::Xor(from < to, from < splat<T>(0)), larger, smaller);
  const V next = hn::IfThenElse(from == splat<T>(0), hn::CopySign(least, to), moved);
  return hn::IfThenElse(hn::Or(hn::IsNaN(from), hn::IsNaN(to)), from + to, hn::IfThenElse(from == to, to, next));
}

template <class V>
HWY_INLINE V sigmoid_slope(V x) {
  const V small = math::exp(hn::Neg(hn::Abs(x)));
  const V sum = small + splat<LaneOf<V>>(1);
  return small / (sum * sum);
}

template <class V>
HWY_INLINE V vector_form(op::SigmoidGrad, V g, V x) {
  return absorbing_mul(g, sigmoid_slope(x));
}

template <class V>
HWY_INLINE V vector_form(op::TanhGrad, V g, V x) {
  return absorbing_mul(g, splat<LaneOf<V>>(4) * sigmoid_slope(x + x));
}

template <class Curve, class V>
HWY_INLINE V vector_form(op::Gelu<Curve>, V x, V) {
  return absorbing_mul(point_on(Curve{}, x).cdf, x);
}

template <class Curve, class V>
HWY_INLINE V vector_form(op::GeluGrad<Curve>, V g, V x) {
  const CurvePoint<V> point = point_on(Curve{}, x);
  return absorbing_mul(g, point.cdf + absorbing_mul(point.density, x));
}

namespace {

// Of floats only: the logarithm needs more digits than the result has, and a double has them.
[[maybe_unused]] void run_power(void* out, const void* a, const void* b, const void* /*c*/, int64_t count) {
  constexpr int64_t block = 256;
  double bases[block];
  double exponents[block];
  double powers[block];
  for (int64_t at = 0; at < count; at += block) {
    const int64_t length = std::min(block, count - at);
    std::copy_n(static_cast<const float*>(a) + at, length, bases);
    std::copy_n(static_cast<const float*>(b) + at, length, exponents);
    for_each_vector<double>(length, [&](auto part) HWY_ATTR {
      prefetch_ahead_of(static_cast<const float*>(a) + at + part.at, 1);
      prefetch_ahead_of(static_cast<const float*>(b) + at + part.at, 1);
      part.store(math::log(hn::Abs(part.load(bases))) * part.load(exponents), powers);
    });
    for_each_vector<double>(length, [&](auto part) HWY_ATTR {
      const Vec<double> x = part.load(bases);
      const Vec<double> y = part.load(exponents);
      const Vec<double> logarithm = part.load(powers);
      const Vec<double> size = math::exp(logarithm);
      const bool are_ordinary = hn::AllTrue(part.d, hn::And(x > splat<double>(0), hn::IsFinite(logarithm)));
      if (are_ordinary) return part.store(size, powers);
      const Vec<double> half = y * splat<double>(0.5);
      const Vec<double> one = splat<double>(1);
      const auto whole = hn::Floor(y) == y;
      const auto odd = hn::AndNot(hn::Floor(half) == half, whole);
      const auto imaginary = hn::AndNot(whole, hn::And(x<splat<double>(0), x> splat<double>(-HUGE_VAL)));
      const auto unit = hn::Or(hn::Or(y == splat<double>(0), x == one), hn::And(hn::Abs(x) == one, hn::IsInf(y)));
      const Vec<double> power = hn::IfThenElse(odd, hn::CopySign(size, x), size);
      part.store(hn::IfThenElse(unit, one, hn::IfThenElse(imaginary, splat<double>(NAN), power)), powers);
    });
    for (int64_t i = 0; i < length; ++i) static_cast<float*>(out)[at + i] = static_cast<float>(powers[i]);
  }
}

// Of positive floats, by Stirling's series at x + 8. A double has the digits that then cancel near 1 and 2.
[[maybe_unused]] void run_lgamma(void* out, const void* a, const void* /*b*/, const void* /*c*/, int64_t count) {
  constexpr int64_t block = 256;
  constexpr std::array series = {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156};
  double wide[block];
  for (int64_t at = 0; at < count; at += block) {
    const int64_t length = std::min(block, count - at);
    const float* given = static_cast<const float*>(a) + at;
    std::copy_n(given, length, wide);
    for_each_vector<double>(length, [&](auto part) HWY_ATTR {
      Vec<double> x = part.load(wide);
      Vec<double> product = splat<double>(1);
      for (int k = 0; k < 8; ++k, x += splat<double>(1)) product *= x;
      const Vec<double> inverse = splat<double>(1) / x;
      const Vec<double> leading =
          hn::MulSub(x - splat<double>(0.5), math::log(x), x) + splat<double>(0.9189385332046728);
      part.store(hn::MulAdd(math::polynomial(inverse * inverse, series), inverse, leading - math::log(product)), wide);
    });
    for (int64_t i = 0; i < length; ++i) {
      const float x = given[i];
      const bool suits = x > 0 && x < 1e30F && x != 1 && x != 2;
      static_cast<float*>(out)[at + i] = suits ? static_cast<float>(wide[i]) : op::Lgamma::apply(x);
    }
  }
}

template <class F, class T>
HWY_NOINLINE void apply_vectors(T* out, const T* a, const T* b, int64_t count, bool past_cache) {
  for_each_vector<T>(count, [=](auto part) HWY_ATTR {
    prefetch_ahead_of(a + part.at, 1);
    const Vec<T> first = part.load(a);
    const Vec<T> result = vector_form(F{}, first, F::arity == 2 ? part.load(b) : first);
    if (past_cache && part.count == lanes<T>) {
      hn::Stream(result, part.d, out + part.at);
    } else {
      part.store(result, out);
    }
  });
}

template <class F, class T, bool PastCache>
void run(void* out, const void* a, const void* b, const void* /*c*/, int64_t count) {
  apply_vectors<F>(static_cast<T*>(out), static_cast<const T*>(a), static_cast<const T*>(b), count, PastCache);
}

struct Loops {
  template <class F, class T, bool PastCache = false>
  static constexpr MapFunction of() {
    constexpr bool has_vectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;
    if constexpr (!has_vectors || !std::is_floating_point_v<T>) {
      return nullptr;
    } else if constexpr (std::is_same_v<F, op::Pow> && std::is_same_v<T, float>) {
      return PastCache ? nullptr : run_power;
    } else if constexpr (std::is_same_v<F, op::Lgamma> && std::is_same_v<T, float>) {
      return PastCache ? nullptr : run_lgamma;
    } else if constexpr (requires(Vec<T> v) { vector_form(F{}, v, v); }) {
      return run<F, T, PastCache>;
    } else {
      return nullptr;
    }
  }
};

const MapLoop* find_loop(Op op, DType compute) { return &MapTable<Loops>::find(op, compute); }

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(find_loop);

const MapLoop& find_math_loop(Op op, DType compute) { return *HWY_DYNAMIC_DISPATCH(find_loop)(op, compute); }

}  // namespace inlay::kernels::cpu
#endif
