#include "kernels/cpu/fused/x86/lanes.h"

#include <bit>

namespace inlay::kernels::cpu::x86 {

Lanes::Lanes(as::Compiler& compiler, InstructionSet set, int lane_bytes)
    : cc_(compiler), set_(set), lane_bytes_(lane_bytes), end_of_constants_(compiler.cursor()) {}

bool Lanes::is_wide(DType dtype) const {
  return dtype == bool_ ? !has_avx512() && lane_bytes_ == 8 : element_size(dtype) == 8;
}

Value Lanes::fresh(DType dtype) {
  if (dtype == bool_ && has_avx512()) return {cc_.newKw(), dtype};
  const int bytes = count() * (is_wide(dtype) ? 8 : 4);
  return {bytes == 64 ? as::Reg(cc_.newZmm()) : as::Reg(cc_.newYmm()), dtype};
}

void Lanes::set_tail_mask(const as::Gp& elements_left) {
  const as::Gp mask = cc_.newUInt32();
  cc_.mov(mask, -1);
  cc_.bzhi(mask, mask, elements_left.r32());
  tail_mask_ = cc_.newKw();
  cc_.kmovw(tail_mask_, mask);
}

Value Lanes::load(DType dtype, const as::Mem& from, Extent extent) {
  if (extent == Extent::first) return broadcast(dtype, from);
  const Value value = fresh(dtype == bool_ ? carrier() : dtype);
  asmjit::InstId instruction = choose({inst::kIdVmovups, inst::kIdVmovupd}, dtype);
  if (dtype == bool_ || dtype == uint8) instruction = choose({inst::kIdVpmovzxbd, inst::kIdVpmovzxbq}, dtype);
  if (dtype == int8) instruction = inst::kIdVpmovsxbd;
  if (dtype == int16) instruction = inst::kIdVpmovsxwd;
  if (is_half(dtype)) instruction = inst::kIdVpmovzxwd;
  if (extent == Extent::under_tail_mask) cc_.k(tail_mask_).z();
  cc_.emit(instruction, value.reg, from);
  return dtype == bool_ ? compare(Relation::less, bits(carrier(), 0), value) : value;
}

Value Lanes::broadcast(DType dtype, const as::Mem& from) {
  if (element_size(dtype) == 4) return make(dtype, inst::kIdVbroadcastss, from);
  if (element_size(dtype) == 8) return make(dtype, inst::kIdVbroadcastsd, from);
  as::Mem sized = from;
  sized.setSize(element_size(dtype));
  const as::Gp element = cc_.newUInt64();
  const bool has_sign = dtype == int8 || dtype == int16;
  cc_.emit(has_sign ? inst::kIdMovsx : inst::kIdMovzx, element.r32(), sized);
  if (dtype != bool_) return spread(dtype, element);
  return compare(Relation::less, bits(carrier(), 0), spread(carrier(), element));
}

Value Lanes::spread(DType dtype, const as::Gp& element) {
  const as::Xmm first = cc_.newXmm();
  cc_.vmovq(first, element);
  return make(dtype, choose({inst::kIdVpbroadcastd, inst::kIdVpbroadcastq}, dtype), first);
}

void Lanes::store(const as::Mem& to, const Value& value, Extent extent) {
  if (has_avx512()) {
    store_avx512(to, value, extent == Extent::under_tail_mask ? &tail_mask_ : nullptr);
    return;
  }
  const bool is_bool = value.dtype == bool_;
  const Value stored = {is_bool ? logic(Logic::both, value, bits(carrier(), 1)).reg : value.reg, value.dtype};
  const int64_t width = element_size(value.dtype);
  const as::Xmm first = stored.reg.as<as::Vec>().xmm();
  if (extent == Extent::first) {
    if (width == 1) cc_.vpextrb(to, first, 0);
    if (width == 2) cc_.vpextrw(to, first, 0);
    if (width == 4) cc_.vmovss(to, first);
    if (width == 8) cc_.vmovsd(to, first);
  } else if (width < 4) {
    store_narrow_avx2(to, stored);
  } else {
    cc_.emit(inst::kIdVmovups, to, stored.reg);
  }
}

void Lanes::store_past_cache(const as::Mem& to, const Value& value) {
  if (element_size(value.dtype) >= 4) {
    cc_.emit(inst::kIdVmovntps, to, value.reg);
    return;
  }
  const Value words = value.dtype == int16 ? logic(Logic::both, value, bits(int32, 0xffff)) : value;
  cc_.emit(inst::kIdVmovntps, to, packed_words(words));
}

Value Lanes::within(Extent extent, const Value& mask) {
  return extent == Extent::under_tail_mask ? logic(Logic::both, mask, {tail_mask_, bool_}) : mask;
}

void Lanes::store_where(const Value& mask, const as::Mem& to, const Value& value, Extent extent) {
  const Value set = within(extent, mask);
  store_avx512(to, value, &set.reg.as<as::KReg>());
}

// By way of a register that is written first: AMD's processors are slow to compress into memory, and wait for the old
// contents of a register.
void Lanes::store_set(const Value& mask, const as::Mem& to, const Value& value, Extent extent) {
  const Value set = within(extent, mask);
  const Value packed = make(value.dtype, inst::kIdVmovaps, value);
  const asmjit::InstId compress = choose({inst::kIdVcompressps, inst::kIdVcompresspd}, value.dtype);
  cc_.k(set.reg.as<as::KReg>()).emit(compress, packed.reg, value.reg);
  cc_.emit(inst::kIdVmovups, to, packed.reg);
}

as::Gp Lanes::count_set(const Value& mask, Extent extent) {
  const as::Gp set = cc_.newUInt64();
  if (has_avx512()) {
    cc_.emit(count() == 16 ? inst::kIdKmovw : inst::kIdKmovb, set.r32(), within(extent, mask).reg);
  } else {
    cc_.emit(choose({inst::kIdVmovmskps, inst::kIdVmovmskpd}, bool_), set.r32(), mask.reg);
  }
  if (extent == Extent::first) cc_.and_(set.r32(), 1);
  cc_.popcnt(set.r32(), set.r32());
  return set;
}

std::vector<as::Vec> Lanes::as_doubles(const Value& value) {
  const auto& whole = value.reg.as<as::Vec>();
  if (value.dtype == float64) return {whole};
  const auto widened = [&](const as::Vec& floats) {
    const as::Vec doubles = room_for_doubles();
    cc_.emit(inst::kIdVcvtps2pd, doubles, floats);
    return doubles;
  };
  const as::Vec low = has_avx512() ? as::Vec(whole.ymm()) : as::Vec(whole.xmm());
  if (count() == doubles_in_a_vector()) return {widened(low)};
  const as::Vec high = has_avx512() ? as::Vec(cc_.newYmm()) : as::Vec(cc_.newXmm());
  cc_.emit(has_avx512() ? inst::kIdVextractf64x4 : inst::kIdVextractf128, high, whole, 1);
  return {widened(low), widened(high)};
}

void Lanes::store_avx512(const as::Mem& to, const Value& value, const as::KReg* mask) {
  as::Reg source = value.reg;
  asmjit::InstId instruction = choose({inst::kIdVmovups, inst::kIdVmovupd}, value.dtype);
  if (element_size(value.dtype) == 2) instruction = inst::kIdVpmovdw;
  if (element_size(value.dtype) == 1) instruction = inst::kIdVpmovdb;
  if (value.dtype == bool_ && count() == 16) {  // with no need to narrow
    const as::Xmm ones = bits(int32, 0x01010101).reg.as<as::Vec>().xmm();
    source = cc_.newXmm();
    cc_.k(value.reg.as<as::KReg>()).z().emit(inst::kIdVmovdqu8, source, ones);
    instruction = inst::kIdVmovdqu8;
  } else if (value.dtype == bool_) {
    source = select(value, bits(int32, 1), bits(int32, 0)).reg;
  }
  if (mask != nullptr) cc_.k(*mask);
  cc_.emit(instruction, to, source);
}

// AVX2 narrows only with saturation, so the high bits are cleared first.
void Lanes::store_narrow_avx2(const as::Mem& to, const Value& value) {
  const int64_t width = element_size(value.dtype);
  const bool has_sign = value.dtype == int8 || value.dtype == int16;
  const Value low_bits = has_sign ? logic(Logic::both, value, bits(int32, width == 1 ? 0xff : 0xffff)) : value;
  const as::Xmm packed = packed_words(low_bits).xmm();
  if (width == 2) {
    cc_.vmovups(to, packed);
    return;
  }
  if (is_wide(value.dtype)) cc_.vpackusdw(packed, packed, packed);
  cc_.vpackuswb(packed, packed, packed);
  cc_.emit(is_wide(value.dtype) ? inst::kIdVmovd : inst::kIdVmovq, to, packed);
}

as::Vec Lanes::packed_words(const Value& value) {
  const as::Vec words = room_for_words();
  if (has_avx512()) {
    cc_.emit(inst::kIdVpmovdw, words, value.reg);
  } else {
    const auto& whole = value.reg.as<as::Ymm>();
    cc_.vextracti128(words.xmm(), whole, 1);
    cc_.vpackusdw(words.xmm(), whole.xmm(), words.xmm());
  }
  return words;
}

Value Lanes::bits(DType dtype, uint64_t pattern) {
  const auto [place, is_new] = constants_.try_emplace({is_wide(dtype), pattern});
  if (is_new) {
    asmjit::BaseNode* cursor = cc_.setCursor(end_of_constants_);
    const as::Gp element = cc_.newUInt64();
    cc_.mov(element, pattern);
    place->second = spread(dtype, element).reg;
    end_of_constants_ = cc_.setCursor(cursor);
  }
  return {place->second, dtype};
}

Value Lanes::number(DType dtype, double value) {
  if (dtype == float32) return bits(dtype, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (dtype == float64) return bits(dtype, std::bit_cast<uint64_t>(value));
  return bits(dtype, static_cast<int64_t>(value));
}

Value Lanes::compare(Relation relation, const Value& a, const Value& b) {
  const auto test = [&](ByWidth instructions, const auto&... operands) {
    return make(bool_, choose(instructions, a.dtype), operands...);
  };
  const int predicate = static_cast<int>(relation);
  if (is_floating_point(a.dtype)) return test({inst::kIdVcmpps, inst::kIdVcmppd}, a, b, predicate);
  if (has_avx512()) return test({inst::kIdVpcmpd, inst::kIdVpcmpq}, a, b, predicate);
  constexpr ByWidth equal = {inst::kIdVpcmpeqd, inst::kIdVpcmpeqq};
  constexpr ByWidth greater = {inst::kIdVpcmpgtd, inst::kIdVpcmpgtq};
  switch (relation) {
    case Relation::equal: return test(equal, a, b);
    case Relation::not_equal: return negation(test(equal, a, b));
    case Relation::less: return test(greater, b, a);
    default: return negation(test(greater, a, b));
  }
}

Value Lanes::select(const Value& mask, const Value& where_set, const Value& where_clear) {
  if (!has_avx512()) return make(where_set.dtype, inst::kIdVblendvps, where_clear, where_set, mask);
  if (where_set.dtype == bool_) {
    const Value from_set = logic(Logic::both, mask, where_set);
    return logic(Logic::either, from_set, logic(Logic::second_only, mask, where_clear));
  }
  Value result = fresh(where_set.dtype);
  const asmjit::InstId blend = choose({inst::kIdVblendmps, inst::kIdVblendmpd}, result.dtype);
  cc_.k(mask.reg.as<as::KReg>()).emit(blend, result.reg, where_clear.reg, where_set.reg);
  return result;
}

Value Lanes::logic(Logic logic, const Value& a, const Value& b) {
  constexpr asmjit::InstId of_masks[] = {inst::kIdKandw, inst::kIdKorw, inst::kIdKxorw, inst::kIdKandnw};
  constexpr asmjit::InstId of_vectors[] = {inst::kIdVandps, inst::kIdVorps, inst::kIdVxorps, inst::kIdVandnps};
  const bool are_masks = a.dtype == bool_ && has_avx512();
  return make(a.dtype, (are_masks ? of_masks : of_vectors)[static_cast<int>(logic)], a, b);
}

Value Lanes::negation(const Value& mask) {
  if (has_avx512()) return make(bool_, inst::kIdKnotw, mask);
  return logic(Logic::differ, mask, bits(carrier(), UINT64_MAX));
}

}  // namespace inlay::kernels::cpu::x86
