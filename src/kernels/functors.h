// What each elementwise op does to one element, for every device. To add an op, write its functor and list it in
// `Functors`. The CPU may replace a functor by a vector form, which the tests hold to the one here.
#pragma once

#include <array>
#include <cmath>
#include <type_traits>

#include "kernels/complex.h"
#include "kernels/elementwise.h"
#include "kernels/number.h"

namespace inlay::kernels {

// The kinds of type that a functor computes in, as bits.
constexpr unsigned bit_of(detail::DTypeKind kind) { return 1U << static_cast<int>(kind); }
inline constexpr unsigned bools = bit_of(detail::DTypeKind::boolean);
inline constexpr unsigned integers = bit_of(detail::DTypeKind::integer);
inline constexpr unsigned reals = bit_of(detail::DTypeKind::floating);
inline constexpr unsigned complexes = bit_of(detail::DTypeKind::complex);
inline constexpr unsigned inexact = reals | complexes;
inline constexpr unsigned ordered = bools | integers | reals;
inline constexpr unsigned all_kinds = ordered | complexes;

constexpr unsigned kind_of(DType type) { return bit_of(detail::facts_of(type).kind); }

template <class T>
constexpr unsigned kind_of_type() {
  if (std::is_same_v<T, bool>) return bools;
  if (std::is_integral_v<Computed<T>>) return integers;
  return is_complex_v<T> ? complexes : reals;
}
template <class T>
inline constexpr unsigned kind_of_v = kind_of_type<T>();

// A functor of a few instructions, which a compiler can vectorise.
template <int Arity, unsigned Kinds>
struct Functor {
  static_assert(Arity <= max_arity);
  static constexpr int arity = Arity;
  static constexpr unsigned kinds = Kinds;
  static constexpr bool is_costly = false;
  // Whether the first input is a bool, whatever the type that the others are computed in.
  static constexpr bool takes_mask = false;
};

// One that loops, or calls a function of the C library.
template <int Arity, unsigned Kinds>
struct CostlyFunctor : Functor<Arity, Kinds> {
  static constexpr bool is_costly = true;
};

// Whether functor F is ever asked to compute in T.
template <class F, class T>
inline constexpr bool computes_in = std::is_same_v<T, Computed<T>> && (F::kinds & kind_of_v<T>) != 0;

// F of as many of these as it takes.
template <class F, class First, class T>
INLAY_HD auto apply(First a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
  if constexpr (F::arity == 1) {
    return F::apply(a);
  } else if constexpr (F::arity == 2) {
    return F::apply(a, b);
  } else {
    return F::apply(a, b, c);
  }
}

template <class F, class T>
using FirstInput = std::conditional_t<F::takes_mask, bool, T>;
template <class F, class T>
using ResultOf = decltype(apply<F>(FirstInput<F, T>{}, T{}, T{}));

namespace op {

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

// clang-format off
struct Add : Functor<2, all_kinds> { template <class T> INLAY_HD static T apply(T a, T b) { return convert<T>(wrapping(a) + wrapping(b)); } };
struct Sub : Functor<2, integers | inexact> { template <class T> INLAY_HD static T apply(T a, T b) { return convert<T>(wrapping(a) - wrapping(b)); } };
struct Mul : Functor<2, all_kinds> { template <class T> INLAY_HD static T apply(T a, T b) { return convert<T>(wrapping(a) * wrapping(b)); } };
struct Div : Functor<2, inexact> { template <class T> INLAY_HD static T apply(T a, T b) { return a / b; } };
struct Minimum : Functor<2, ordered> { template <class T> INLAY_HD static T apply(T a, T b) { return a < b || is_nan(a) ? a : b; } };
struct Maximum : Functor<2, ordered> { template <class T> INLAY_HD static T apply(T a, T b) { return a > b || is_nan(a) ? a : b; } };

// Greater and GreaterEqual are these with the operands swapped.
struct Equal : Functor<2, all_kinds> { template <class T> INLAY_HD static bool apply(T a, T b) { return a == b; } };
struct NotEqual : Functor<2, all_kinds> { template <class T> INLAY_HD static bool apply(T a, T b) { return !(a == b); } };
struct Less : Functor<2, ordered> { template <class T> INLAY_HD static bool apply(T a, T b) { return a < b; } };
struct LessEqual : Functor<2, ordered> { template <class T> INLAY_HD static bool apply(T a, T b) { return a <= b; } };

struct And : Functor<2, bools | integers> { template <class T> INLAY_HD static T apply(T a, T b) { return static_cast<T>(a & b); } };
struct Or : Functor<2, bools | integers> { template <class T> INLAY_HD static T apply(T a, T b) { return static_cast<T>(a | b); } };
struct Xor : Functor<2, bools | integers> { template <class T> INLAY_HD static T apply(T a, T b) { return static_cast<T>(a ^ b); } };

struct Neg : Functor<1, integers | inexact> { template <class T> INLAY_HD static T apply(T x) { return convert<T>(-wrapping(x)); } };
struct Sign : Functor<1, integers | reals> { template <class T> INLAY_HD static T apply(T x) { return static_cast<T>((x > 0 ? T{1} : T{0}) - (is_negative(x) ? T{1} : T{0})); } };
struct Conj : Functor<1, complexes> { template <class T> INLAY_HD static T apply(T z) { return {z.re, -z.im}; } };
struct Floor : Functor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::floor(x); } };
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

// `where`.
struct Select : Functor<3, all_kinds> {
  static constexpr bool takes_mask = true;
  template <class T>
  INLAY_HD static T apply(bool mask, T where_set, T where_clear) {
    return mask ? where_set : where_clear;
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

template <class... F>
struct List {
  static constexpr int size = sizeof...(F);
};

using Functors =
    List<Add, Sub, Mul, Div, Pow, Minimum, Maximum, Equal, NotEqual, Less, LessEqual, And, Or, Xor, Select, Neg, Abs,
         Sign, Conj, Floor, Round, Exp, Log, Log1p, Sqrt, Rsqrt, HalfPower, InverseHalfPower, Sin, Cos, Tanh, Sigmoid,
         Erf, IsInf, IsFinite, Gelu<NormalCurve>, Gelu<TanhCurve>, AbsorbingMul, AbsorbingDiv, DoublyAbsorbingMul,
         ReluGrad, DivisorGrad, TanhGrad, SigmoidGrad, GeluGrad<NormalCurve>, GeluGrad<TanhCurve>>;

template <class Wanted, class... F>
constexpr Op place_in(List<F...> /*functors*/) {
  static_assert((std::is_same_v<Wanted, F> || ...), "list the functor in Functors");
  constexpr bool matches[] = {std::is_same_v<Wanted, F>...};
  int place = 0;
  while (!matches[place]) ++place;
  return Op{place};
}

template <class Visitor, class... F>
void visit(Op op, Visitor& visitor, List<F...> /*functors*/) {
  using Call = void (*)(Visitor&);
  static constexpr Call calls[] = {[](Visitor& function) { function(F{}); }...};
  calls[static_cast<int>(op)](visitor);
}

}  // namespace op

template <class F>
inline constexpr Op op_of = op::place_in<F>(op::Functors{});

// What code that has only an Op needs to know of its functor.
struct OpFacts {
  template <class F>
  static constexpr OpFacts of() {
    OpFacts facts = {.takes_mask = F::takes_mask, .is_costly = F::is_costly};
    if constexpr (computes_in<F, float>) facts.gives_bool = std::is_same_v<ResultOf<F, float>, bool>;
    if constexpr (computes_in<F, Complex<float>>) facts.gives_real = std::is_same_v<ResultOf<F, Complex<float>>, float>;
    return facts;
  }
  template <class... F>
  static constexpr std::array<OpFacts, sizeof...(F)> of_each(op::List<F...> /*functors*/) {
    return {of<F>()...};
  }

  constexpr DType result_dtype(DType compute) const {
    if (gives_bool) return bool_;
    return gives_real ? real_dtype(compute) : compute;
  }

  bool takes_mask = false;
  bool is_costly = false;
  bool gives_bool = false;
  bool gives_real = false;
};

inline OpFacts facts_of(Op op) {
  static constexpr auto table = OpFacts::of_each(op::Functors{});
  return table[static_cast<size_t>(op)];
}

// Calls `visitor` with the functor that `op` stands for.
template <class Visitor>
void with_functor(Op op, Visitor visitor) {
  op::visit(op, visitor, op::Functors{});
}

}  // namespace inlay::kernels
