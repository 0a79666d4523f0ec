// The rules of casts.
#include "kernels/cpu/fused/x86/rules.h"

namespace inlay::kernels::cpu::x86 {
namespace {

Value is_nan(Lanes& l, const Value& x) { return l.compare(Relation::not_equal, x, x); }

Value to_bfloat16(Lanes& l, const Operands& in) {
  const Value high_half = l.make(int32, inst::kIdVpsrld, in.a, 16);
  const Value is_odd = l.logic(Logic::both, high_half, l.bits(int32, 1));
  const Value nudge = l.make(int32, inst::kIdVpaddd, is_odd, l.bits(int32, 0x7fff));
  const Value nearest_even = l.make(bfloat16, inst::kIdVpsrld, l.make(int32, inst::kIdVpaddd, in.a, nudge), 16);
  return l.select(is_nan(l, in.a), l.bits(bfloat16, 0x7fc0), nearest_even);
}

Value to_half(Lanes& l, const Operands& in) {
  const Value sign = l.logic(Logic::both, in.a, l.number(float32, -0.0));
  const Value plain_nan = l.logic(Logic::either, sign, l.bits(float32, 0x7fc00000));
  const Value x = l.select(is_nan(l, in.a), plain_nan, in.a);
  const as::Vec words = l.room_for_words();
  constexpr int to_nearest_even = 0;
  l.compiler().emit(inst::kIdVcvtps2ph, words, x.reg, to_nearest_even);
  return l.make(float16, inst::kIdVpmovzxwd, words);
}

Value from_half(Lanes& l, const Operands& in) {
  if (in.a.dtype == bfloat16) return l.make(float32, inst::kIdVpslld, in.a, 16);
  return l.make(float32, inst::kIdVcvtph2ps, l.packed_words(in.a));
}

Value from_bool(Lanes& l, const Operands& in) { return l.select(in.a, l.number(in.result, 1), l.number(in.result, 0)); }
Value to_bool(Lanes& l, const Operands& in) { return l.compare(Relation::not_equal, in.a, l.number(in.a.dtype, 0)); }

Value between_integers(Lanes& l, const Operands& in) {
  if (in.result == int64) return l.make(int64, inst::kIdVpmovsxdq, in.a);
  if (in.a.dtype == int64) return wrapped(l, l.make(in.result, inst::kIdVpmovqd, in.a));
  return wrapped(l, {in.a.reg, in.result});
}

template <asmjit::InstId Conversion>
Value converted(Lanes& l, const Operands& in) {
  return l.make(in.result, Conversion, in.a);
}

}  // namespace

// A real becomes an integer by way of int64, with saturation, which is left to its own loop.
Rule rule_of_cast(DType to, DType from, InstructionSet set) {
  if (is_half(from)) return to == float32 ? from_half : nullptr;
  if (to == bfloat16) return from == float32 ? to_bfloat16 : nullptr;
  if (to == float16) return from == float32 ? to_half : nullptr;
  if (from == bool_) return from_bool;
  if (to == bool_) return to_bool;
  if (is_integer(to)) return is_integer(from) ? between_integers : nullptr;
  if (from == float32) return converted<inst::kIdVcvtps2pd>;
  if (from == float64) return converted<inst::kIdVcvtpd2ps>;
  if (from != int64) return to == float32 ? converted<inst::kIdVcvtdq2ps> : converted<inst::kIdVcvtdq2pd>;
  if (set != InstructionSet::avx512) return nullptr;
  return to == float32 ? converted<inst::kIdVcvtqq2ps> : converted<inst::kIdVcvtqq2pd>;
}

}  // namespace inlay::kernels::cpu::x86
