// The functors of arithmetic, comparisons, the usual functions and their gradients.
#pragma once

#include <cmath>

#include "kernels/complex.h"
#include "kernels/functor.h"

namespace inlay::kernels::op {

// Integers wrap instead of overflowing, so their arithmetic is done unsigned.
template <class T>
INLAY_HD auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(x);
  } else {
    return x;
  }
}
template <class T>
INLAY_HD T one() {
  return convert<T>(1);
}
template <class T>
INLAY_HD bool is_nan(T x) {
  return !(x == x);  // NOLINT(misc-redundant-expression)
}
template <class T>
INLAY_HD bool is_negative(T x) {
  if constexpr (std::is_unsigned_v<T>) {
    return false;
  } else {
    return x < 0;
  }
}

// With these, one body serves real and complex types.
using kernels::cos, kernels::exp, kernels::log, kernels::log1p, kernels::pow, kernels::sin, kernels::sqrt,
    kernels::tanh;
using std::cos, std::exp, std::log, std::log1p, std::pow, std::sin, std::sqrt, std::tanh;

// Apart from the comparison, which can then be one instruction with no branch.
template <class T>
INLAY_HD T unless_nan(T first, T result) {
  return is_nan(first) ? first : result;
}

// clang-format off
struct Add : Functor<2, all_kinds> { template <class T> INLAY_HD static T apply(T a, T b) { return convert<T>(wrapping(a) + wrapping(b)); } };
struct Sub : Functor<2, integers | inexact> { template <class T> INLAY_HD static T apply(T a, T b) { return convert<T>(wrapping(a) - wrapping(b)); } };
struct Mul : Functor<2, all_kinds> { template <class T> INLAY_HD static T apply(T a, T b) { return convert<T>(wrapping(a) * wrapping(b)); } };
struct Div : Functor<2, inexact> { template <class T> INLAY_HD static T apply(T a, T b) { return a / b; } };
struct Minimum : Functor<2, ordered> { template <class T> INLAY_HD static T apply(T a, T b) { return unless_nan(a, a < b ? a : b); } };
struct Maximum : Functor<2, ordered> { template <class T> INLAY_HD static T apply(T a, T b) { return unless_nan(a, a > b ? a : b); } };

// Greater and GreaterEqual are these with the operands swapped.
struct Equal : Functor<2, all_kinds> { template <class T> INLAY_HD static bool apply(T a, T b) { return a == b; } };
struct NotEqual : Functor<2, all_kinds> { template <class T> INLAY_HD static bool apply(T a, T b) { return !(a == b); } };
struct Less : Functor<2, ordered> { template <class T> INLAY_HD static bool apply(T a, T b) { return a < b; } };
struct LessEqual : Functor<2, ordered> { template <class T> INLAY_HD static bool apply(T a, T b) { return a <= b; } };

struct And : Functor<2, bools | integers> { template <class T> INLAY_HD static T apply(T a, T b) { return static_cast<T>(a & b); } };
struct Or : Functor<2, bools | integers> { template <class T> INLAY_HD static T apply(T a, T b) { return static_cast<T>(a | b); } };
struct Xor : Functor<2, bools | integers> { template <class T> INLAY_HD static T apply(T a, T b) { return static_cast<T>(a ^ b); } };

struct Neg : Functor<1, integers | inexact> { template <class T> INLAY_HD static T apply(T x) { return convert<T>(-wrapping(x)); } };
struct Sign : Functor<1, integers | reals> { template <class T> INLAY_HD static T apply(T x) { return unless_nan(x, static_cast<T>((x > 0 ? T{1} : T{0}) - (is_negative(x) ? T{1} : T{0}))); } };
struct Conj : Functor<1, complexes> { template <class T> INLAY_HD static T apply(T z) { return {z.re, -z.im}; } };
struct Floor : Functor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::floor(x); } };
struct Ceil : Functor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::ceil(x); } };
struct Trunc : Functor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::trunc(x); } };
struct CopySign : Functor<2, reals> { template <class T> INLAY_HD static T apply(T a, T b) { return std::copysign(a, b); } };
struct Round : Functor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::nearbyint(x); } };
struct Exp : CostlyFunctor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return exp(x); } };
struct Log : CostlyFunctor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return log(x); } };
struct Log1p : CostlyFunctor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return log1p(x); } };
struct Sqrt : Functor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return sqrt(x); } };
struct Rsqrt : Functor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return one<T>() / sqrt(x); } };
struct Sin : CostlyFunctor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return sin(x); } };
struct Cos : CostlyFunctor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return cos(x); } };
struct Tanh : CostlyFunctor<1, inexact> { template <class T> INLAY_HD static T apply(T x) { return tanh(x); } };
struct Erf : CostlyFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::erf(x); } };

// See Note [Absorbing zeros] in ops/elementwise/absorbing.h.
struct AbsorbingMul : Functor<2, inexact> { template <class T> INLAY_HD static T apply(T g, T d) { return g == T{} ? T{} : g * d; } };
struct AbsorbingDiv : Functor<2, inexact> { template <class T> INLAY_HD static T apply(T g, T d) { return g == T{} ? T{} : g / d; } };
struct DoublyAbsorbingMul : Functor<2, inexact> { template <class T> INLAY_HD static T apply(T g, T h) { return g == T{} || h == T{} ? T{} : g * h; } };

// First-order gradients in one pass, from the incoming gradient and the op's inputs or result. They absorb zeros.
struct ReluGrad : Functor<2, reals> { template <class T> INLAY_HD static T apply(T g, T y) { return y <= 0 ? T{} : g; } };
struct DivisorGrad : Functor<3, reals> { template <class T> INLAY_HD static T apply(T g, T x, T y) { return g == 0 ? T{} : -(g * (x / y)) / y; } };
// clang-format on

// Measured from the nearer end, so that both ends are exact, and in halves, which overflow only if the result does.
struct Lerp : Functor<3, reals> {
  template <class T>
  INLAY_HD static T apply(T start, T end, T weight) {
    const bool is_near_start = std::fabs(weight) < T{0.5};
    const T nearer = is_near_start ? start : end;
    const T half_step = (is_near_start ? weight : weight - 1) * (end / 2 - start / 2);
    return half_step == 0 ? nearer : (nearer / 2 + half_step) * 2;  // halving may have cost a subnormal its last bit
  }
};

// `where`.
struct Select : Functor<3, all_kinds> {
  static constexpr bool takes_mask = true;
  template <class T>
  INLAY_HD static T apply(bool mask, T where_set, T where_clear) {
    return mask ? where_set : where_clear;
  }
};

// A count that is negative, or no less than the width, shifts every bit out.
template <class T>
INLAY_HD bool shifts_all_out(T count) {
  return wrapping(count) >= 8 * sizeof(T);
}
struct ShiftLeft : Functor<2, integers> {
  template <class T>
  INLAY_HD static T apply(T x, T count) {
    return shifts_all_out(count) ? T{} : static_cast<T>(wrapping(x) << count);
  }
};
struct ShiftRight : Functor<2, integers> {
  template <class T>
  INLAY_HD static T apply(T x, T count) {
    const auto sign = static_cast<T>(is_negative(x) ? -1 : 0);
    return shifts_all_out(count) ? sign : static_cast<T>(x >> count);
  }
};

// pow(x, 0.5), which differs from sqrt(x) at -0 and at -infinity.
struct HalfPower : Functor<1, reals> {
  template <class T>
  INLAY_HD static T apply(T x) {
    const bool has_no_sign = x == 0 || x == -static_cast<T>(INFINITY);
    return sqrt(has_no_sign ? std::fabs(x) : x);
  }
};

struct InverseHalfPower : Functor<1, reals> {
  template <class T>
  INLAY_HD static T apply(T x) {
    return 1 / HalfPower::apply(x);
  }
};

struct Abs : Functor<1, integers | inexact> {
  template <class T>
  INLAY_HD static auto apply(T x) {
    if constexpr (is_complex_v<T>) {
      return std::hypot(x.re, x.im);
    } else if constexpr (std::is_integral_v<T>) {
      return is_negative(x) ? Neg::apply(x) : x;
    } else {
      return std::fabs(x);
    }
  }
};

struct IsInf : Functor<1, inexact> {
  template <class T>
  INLAY_HD static bool apply(T x) {
    if constexpr (is_complex_v<T>) {
      return apply(x.re) || apply(x.im);
    } else {
      return std::fabs(x) == static_cast<T>(INFINITY);
    }
  }
};

struct IsFinite : Functor<1, inexact> {
  template <class T>
  INLAY_HD static bool apply(T x) {
    return !is_nan(x - x);  // NOLINT(misc-redundant-expression)
  }
};

struct Pow : CostlyFunctor<2, integers | inexact> {
  template <class T>
  INLAY_HD static T apply(T base, T exponent) {
    if constexpr (std::is_integral_v<T>) {
      // A negative power is a fraction, which truncates to 0 unless the base is 1 or -1.
      if (is_negative(exponent) && Abs::apply(base) != 1) return 0;
      T power = 1;
      for (auto n = wrapping(exponent); n != 0; n /= 2) {
        if (n % 2 == 1) power = Mul::apply(power, base);
        base = Mul::apply(base, base);
      }
      return power;
    } else {
      return pow(base, exponent);
    }
  }
};

struct Sigmoid : CostlyFunctor<1, inexact> {
  template <class T>
  INLAY_HD static T apply(T x) {
    const bool negative = convert<double>(x) < 0;
    const T small = exp(negative ? x : -x);  // never overflows
    return (negative ? small : one<T>()) / (one<T>() + small);
  }
};

// These start from the op's input. Its result may have rounded to 1, and then 1 - y has no digit left.
struct SigmoidGrad : CostlyFunctor<2, reals> {
  template <class T>
  INLAY_HD static T apply(T g, T x) {
    const T small = exp(-std::fabs(x));
    return AbsorbingMul::apply(g, small / ((1 + small) * (1 + small)));
  }
};
struct TanhGrad : CostlyFunctor<2, reals> {
  template <class T>
  INLAY_HD static T apply(T g, T x) {
    return AbsorbingMul::apply(g, SigmoidGrad::apply(T{4}, 2 * x));
  }
};

// Both forms of GELU are x * cdf(x), for a distribution with the given density.
struct NormalCurve {
  template <class T>
  INLAY_HD static T cdf(T x) {
    return std::erfc(x * static_cast<T>(-0.7071067811865476)) / 2;
  }
  template <class T>
  INLAY_HD static T density(T x) {
    return exp(x * x / -2) * static_cast<T>(0.3989422804014327);
  }
};
// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative x.
struct TanhCurve {
  static constexpr double linear = 1.5957691216057308;
  static constexpr double cubic = 0.044715 * linear;
  template <class T>
  INLAY_HD static T cdf(T x) {
    return Sigmoid::apply(x * (static_cast<T>(linear) + static_cast<T>(cubic) * x * x));
  }
  template <class T>
  INLAY_HD static T density(T x) {
    const T tail = cdf(-std::fabs(x));
    return AbsorbingMul::apply(tail * (1 - tail), static_cast<T>(linear) + static_cast<T>(3 * cubic) * x * x);
  }
};
template <class Curve>
struct Gelu : CostlyFunctor<1, reals> {
  template <class T>
  INLAY_HD static T apply(T x) {
    return AbsorbingMul::apply(Curve::cdf(x), x);
  }
};
// From the incoming gradient and the op's input.
template <class Curve>
struct GeluGrad : CostlyFunctor<2, reals> {
  template <class T>
  INLAY_HD static T apply(T g, T x) {
    return AbsorbingMul::apply(g, Curve::cdf(x) + AbsorbingMul::apply(Curve::density(x), x));
  }
};

}  // namespace inlay::kernels::op
