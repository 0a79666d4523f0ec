// What a functor is: a struct that says what an elementwise op does to one element, on any device.
#pragma once

#include <type_traits>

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
  static constexpr bool is_rare = false;
  // Whether the first input is a bool, whatever the type that the others are computed in.
  static constexpr bool takes_mask = false;
};

// One that loops, or calls a function of the C library.
template <int Arity, unsigned Kinds>
struct CostlyFunctor : Functor<Arity, Kinds> {
  static constexpr bool is_costly = true;
};

// One that is long and seldom used. A GPU runs it in a kernel apart, since it would slow those that hold every other.
template <int Arity, unsigned Kinds>
struct RareFunctor : CostlyFunctor<Arity, Kinds> {
  static constexpr bool is_rare = true;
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

}  // namespace inlay::kernels
