// The list of all functors. One that the op table names is listed from there; any other is listed here.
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

template <class... OfTheTable>
using OthersAnd = List<Add, Sub, Mul, Div, Pow, Minimum, Maximum, Equal, NotEqual, Less, LessEqual, Select, Abs, Sign,
                       Conj, HalfPower, InverseHalfPower, IsInf, IsFinite, Gelu<NormalCurve>, Gelu<TanhCurve>,
                       AbsorbingMul, AbsorbingDiv, DoublyAbsorbingMul, ReluGrad, DivisorGrad, GeluGrad<NormalCurve>,
                       GeluGrad<TanhCurve>, Lerp, Polygamma, NextAfter, Fmod, Remainder, FloorDivide, OfTheTable...>;
#include "kernels/table_functors.h"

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
    OpFacts facts = {.kinds = F::kinds, .takes_mask = F::takes_mask, .is_costly = F::is_costly, .is_rare = F::is_rare};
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

  unsigned kinds = 0;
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
