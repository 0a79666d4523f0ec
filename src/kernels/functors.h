// The list of all functors. To add an elementwise op, write its functor in one of the files below, and list it here.
// The CPU may replace a functor by a vector form, which the tests hold to the functor.
#pragma once

#include <array>
#include <type_traits>

#include "kernels/common_functors.h"
#include "kernels/rare_functors.h"

namespace inlay::kernels {
namespace op {

template <class... F>
struct List {
  static constexpr int size = sizeof...(F);
};

using Functors =
    List<Add, Sub, Mul, Div, Pow, Minimum, Maximum, Equal, NotEqual, Less, LessEqual, And, Or, Xor, Select, Neg, Abs,
         Sign, Conj, Floor, Round, Exp, Log, Log1p, Sqrt, Rsqrt, HalfPower, InverseHalfPower, Sin, Cos, Tanh, Sigmoid,
         Erf, IsInf, IsFinite, Gelu<NormalCurve>, Gelu<TanhCurve>, AbsorbingMul, AbsorbingDiv, DoublyAbsorbingMul,
         ReluGrad, DivisorGrad, TanhGrad, SigmoidGrad, GeluGrad<NormalCurve>, GeluGrad<TanhCurve>, Ceil, Trunc,
         CopySign, Lerp, ShiftLeft, ShiftRight, Exp2, Expm1, Log2, Log10, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh,
         Acosh, Atanh, Erfc, Erfinv, Lgamma, Polygamma, Atan2, Hypot, NextAfter, Fmod, Remainder, FloorDivide>;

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
    OpFacts facts = {.takes_mask = F::takes_mask, .is_costly = F::is_costly, .is_rare = F::is_rare};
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
  bool is_rare = false;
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
