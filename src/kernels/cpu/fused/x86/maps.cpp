// The rules of functors.
#include <cmath>

#include "kernels/cpu/fused/x86/rules.h"

namespace inlay::kernels::cpu::x86 {
namespace {

using In = const Operands&;

Value plus(Lanes& l, const Value& a, const Value& b) { return l.apply({inst::kIdVaddps, inst::kIdVaddpd}, a, b); }
Value minus(Lanes& l, const Value& a, const Value& b) { return l.apply({inst::kIdVsubps, inst::kIdVsubpd}, a, b); }
Value times(Lanes& l, const Value& a, const Value& b) { return l.apply({inst::kIdVmulps, inst::kIdVmulpd}, a, b); }
Value over(Lanes& l, const Value& a, const Value& b) { return l.apply({inst::kIdVdivps, inst::kIdVdivpd}, a, b); }
Value root(Lanes& l, const Value& x) { return l.apply({inst::kIdVsqrtps, inst::kIdVsqrtpd}, x); }

Value like(Lanes& l, const Value& x, double number) { return l.number(x.dtype, number); }
Value negated(Lanes& l, const Value& x) { return l.logic(Logic::differ, x, like(l, x, -0.0)); }
Value magnitude(Lanes& l, const Value& x) { return l.logic(Logic::second_only, like(l, x, -0.0), x); }
Value equals(Lanes& l, const Value& x, double number) { return l.compare(Relation::equal, x, like(l, x, number)); }
Value zero_where(Lanes& l, const Value& mask, const Value& x) { return l.select(mask, like(l, x, 0), x); }

// `extreme` gives its second operand if either is NaN.
Value unless_nan(Lanes& l, ByWidth extreme, In in) {
  const Value result = l.apply(extreme, in.a, in.b);
  return l.select(l.compare(Relation::not_equal, in.a, in.a), in.a, result);
}

enum class Towards { nearest, below, above, zero };
template <Towards Direction>
Value rounded(Lanes& l, In in) {
  constexpr ByWidth of_avx512 = {inst::kIdVrndscaleps, inst::kIdVrndscalepd};
  constexpr ByWidth of_avx2 = {inst::kIdVroundps, inst::kIdVroundpd};
  constexpr int with_no_exception = 8;
  return l.apply(l.has_avx512() ? of_avx512 : of_avx2, in.a, static_cast<int>(Direction) | with_no_exception);
}

Value sign(Lanes& l, In in) {
  const Value zero = like(l, in.a, 0);
  const Value unless_positive = l.select(l.compare(Relation::less, in.a, zero), like(l, in.a, -1), zero);
  Value of_number = l.select(l.compare(Relation::less, zero, in.a), like(l, in.a, 1), unless_positive);
  if (!is_floating_point(in.a.dtype)) return of_number;
  return l.select(l.compare(Relation::not_equal, in.a, in.a), in.a, of_number);
}

Value half_power(Lanes& l, In in) {
  const Value is_zero = equals(l, in.a, 0);
  const Value has_no_sign = l.logic(Logic::either, is_zero, equals(l, in.a, -HUGE_VAL));
  return root(l, l.select(has_no_sign, magnitude(l, in.a), in.a));
}

Value lerp(Lanes& l, In in) {
  const auto& [start, end, weight, dtype] = in;
  const Value half = l.number(dtype, 0.5);
  const Value is_near_start = l.compare(Relation::less, magnitude(l, weight), half);
  const Value nearer = l.select(is_near_start, start, end);
  const Value part = l.select(is_near_start, weight, minus(l, weight, l.number(dtype, 1)));
  const Value half_step = times(l, part, minus(l, times(l, end, half), times(l, start, half)));
  const Value moved = times(l, plus(l, times(l, nearer, half), half_step), l.number(dtype, 2));
  return l.select(equals(l, half_step, 0), nearer, moved);
}

template <Relation R>
Value compared(Lanes& l, In in) {
  return l.compare(R, in.a, in.b);
}
template <Logic L>
Value combined(Lanes& l, In in) {
  return l.logic(L, in.a, in.b);
}
template <asmjit::InstId Narrow, asmjit::InstId Wide>
Value wrapping(Lanes& l, In in) {
  return wrapped(l, l.apply({Narrow, Wide}, in.a, in.b));
}
Value integer_negated(Lanes& l, In in) {
  return wrapped(l, l.apply({inst::kIdVpsubd, inst::kIdVpsubq}, like(l, in.a, 0), in.a));
}

struct Entry {
  Op op;
  Rule rule;
};

// clang-format off
constexpr Entry of_numbers[] = {
    {op_of<op::Equal>, compared<Relation::equal>},
    {op_of<op::NotEqual>, compared<Relation::not_equal>},
    {op_of<op::Less>, compared<Relation::less>},
    {op_of<op::LessEqual>, compared<Relation::less_equal>},
    {op_of<op::Sign>, sign},
};

constexpr Entry of_reals[] = {
    {op_of<op::Add>, [](Lanes& l, In in) { return plus(l, in.a, in.b); }},
    {op_of<op::Sub>, [](Lanes& l, In in) { return minus(l, in.a, in.b); }},
    {op_of<op::Mul>, [](Lanes& l, In in) { return times(l, in.a, in.b); }},
    {op_of<op::Div>, [](Lanes& l, In in) { return over(l, in.a, in.b); }},
    {op_of<op::Minimum>, [](Lanes& l, In in) { return unless_nan(l, {inst::kIdVminps, inst::kIdVminpd}, in); }},
    {op_of<op::Maximum>, [](Lanes& l, In in) { return unless_nan(l, {inst::kIdVmaxps, inst::kIdVmaxpd}, in); }},
    {op_of<op::Neg>, [](Lanes& l, In in) { return negated(l, in.a); }},
    {op_of<op::Abs>, [](Lanes& l, In in) { return magnitude(l, in.a); }},
    {op_of<op::CopySign>, [](Lanes& l, In in) { return l.logic(Logic::either, magnitude(l, in.a), l.logic(Logic::both, in.b, like(l, in.b, -0.0))); }},
    {op_of<op::Round>, rounded<Towards::nearest>},
    {op_of<op::Floor>, rounded<Towards::below>},
    {op_of<op::Ceil>, rounded<Towards::above>},
    {op_of<op::Trunc>, rounded<Towards::zero>},
    {op_of<op::Sqrt>, [](Lanes& l, In in) { return root(l, in.a); }},
    {op_of<op::Rsqrt>, [](Lanes& l, In in) { return over(l, like(l, in.a, 1), root(l, in.a)); }},
    {op_of<op::HalfPower>, half_power},
    {op_of<op::InverseHalfPower>, [](Lanes& l, In in) { return over(l, like(l, in.a, 1), half_power(l, in)); }},
    {op_of<op::IsInf>, [](Lanes& l, In in) { return equals(l, magnitude(l, in.a), HUGE_VAL); }},
    {op_of<op::IsFinite>, [](Lanes& l, In in) { return l.compare(Relation::less, magnitude(l, in.a), like(l, in.a, HUGE_VAL)); }},
    {op_of<op::Lerp>, lerp},
    {op_of<op::AbsorbingMul>, [](Lanes& l, In in) { return zero_where(l, equals(l, in.a, 0), times(l, in.a, in.b)); }},
    {op_of<op::AbsorbingDiv>, [](Lanes& l, In in) { return zero_where(l, equals(l, in.a, 0), over(l, in.a, in.b)); }},
    {op_of<op::DoublyAbsorbingMul>, [](Lanes& l, In in) { return zero_where(l, l.logic(Logic::either, equals(l, in.a, 0), equals(l, in.b, 0)), times(l, in.a, in.b)); }},
    {op_of<op::ReluGrad>, [](Lanes& l, In in) { return zero_where(l, l.compare(Relation::less_equal, in.b, like(l, in.b, 0)), in.a); }},
    {op_of<op::DivisorGrad>, [](Lanes& l, In in) { return zero_where(l, equals(l, in.a, 0), over(l, negated(l, times(l, in.a, over(l, in.b, in.c))), in.c)); }},
};

constexpr Entry of_integers[] = {
    {op_of<op::Add>, wrapping<inst::kIdVpaddd, inst::kIdVpaddq>},
    {op_of<op::Sub>, wrapping<inst::kIdVpsubd, inst::kIdVpsubq>},
    {op_of<op::Neg>, integer_negated},
    {op_of<op::Abs>, [](Lanes& l, In in) { return l.select(l.compare(Relation::less, in.a, like(l, in.a, 0)), integer_negated(l, in), in.a); }},
    {op_of<op::Minimum>, [](Lanes& l, In in) { return l.select(l.compare(Relation::less, in.a, in.b), in.a, in.b); }},
    {op_of<op::Maximum>, [](Lanes& l, In in) { return l.select(l.compare(Relation::less, in.b, in.a), in.a, in.b); }},
    {op_of<op::And>, combined<Logic::both>},
    {op_of<op::Or>, combined<Logic::either>},
    {op_of<op::Xor>, combined<Logic::differ>},
};

constexpr Entry of_bools[] = {
    {op_of<op::And>, combined<Logic::both>},
    {op_of<op::Mul>, combined<Logic::both>},
    {op_of<op::Minimum>, combined<Logic::both>},
    {op_of<op::Or>, combined<Logic::either>},
    {op_of<op::Add>, combined<Logic::either>},
    {op_of<op::Maximum>, combined<Logic::either>},
    {op_of<op::Xor>, combined<Logic::differ>},
    {op_of<op::NotEqual>, combined<Logic::differ>},
    {op_of<op::Less>, combined<Logic::second_only>},
    {op_of<op::Equal>, [](Lanes& l, In in) { return l.negation(l.logic(Logic::differ, in.a, in.b)); }},
    {op_of<op::LessEqual>, [](Lanes& l, In in) { return l.negation(l.logic(Logic::second_only, in.b, in.a)); }},
};
// clang-format on

Rule rule_among(std::span<const Entry> entries, Op op) {
  const auto found = std::ranges::find(entries, op, &Entry::op);
  return found != entries.end() ? found->rule : nullptr;
}

}  // namespace

Value wrapped(Lanes& lanes, const Value& value) {
  const int spare_bits = 32 - 8 * static_cast<int>(element_size(value.dtype));
  if (spare_bits <= 0) return value;
  if (value.dtype == uint8) return lanes.logic(Logic::both, value, lanes.bits(uint8, 0xff));
  const Value at_top = lanes.make(value.dtype, inst::kIdVpslld, value, spare_bits);
  return lanes.make(value.dtype, inst::kIdVpsrad, at_top, spare_bits);
}

Rule rule_of_map(Op op, DType compute, InstructionSet set) {
  if (op == op_of<op::Select>) return [](Lanes& l, In in) { return l.select(in.a, in.b, in.c); };
  if (compute == bool_) return rule_among(of_bools, op);
  if (const Rule rule = rule_among(of_numbers, op)) return rule;
  if (is_floating_point(compute)) return rule_among(of_reals, op);
  const bool can_multiply = compute != int64 || set == InstructionSet::avx512;
  if (op == op_of<op::Mul> && can_multiply) return wrapping<inst::kIdVpmulld, inst::kIdVpmullq>;
  return rule_among(of_integers, op);
}

}  // namespace inlay::kernels::cpu::x86
