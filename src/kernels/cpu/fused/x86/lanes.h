// Emits the instructions for one vector of each value, and hides what AVX2 and AVX-512 do differently.
#pragma once

#include <asmjit/x86.h>

#include <map>

#include "kernels/cpu/fused/emitted.h"

namespace inlay::kernels::cpu::x86 {

namespace as = asmjit::x86;
namespace inst = as::Inst;

// A dtype of under 4 bytes lies in lanes of 4: an integer extended, and a half type as its bits. A bool is a mask
// register, or on AVX2 a lane of all ones or all zeros.
struct Value {
  as::Reg reg;
  DType dtype;
};

constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }

// The instructions for lanes of 4 and of 8 bytes.
struct ByWidth {
  asmjit::InstId narrow;
  asmjit::InstId wide;
};

enum class Relation { equal = 0, less = 1, less_equal = 2, not_equal = 4 };  // as instructions number them
enum class Logic { both, either, differ, second_only };

class Lanes {
 public:
  // Which lanes a load or a store touches.
  enum class Extent { all, under_tail_mask, first };

  // Constants are made where the compiler's cursor is now.
  Lanes(as::Compiler& compiler, InstructionSet set, int lane_bytes);

  int count() const { return (has_avx512() ? 64 : 32) / lane_bytes_; }
  bool has_avx512() const { return set_ == InstructionSet::avx512; }
  void set_tail_mask(const as::Gp& elements_left);

  Value load(DType dtype, const as::Mem& from, Extent extent);
  Value broadcast(DType dtype, const as::Mem& from);
  void store(const as::Mem& to, const Value& value, Extent extent);
  void store_past_cache(const as::Mem& to, const Value& value);
  // Only with AVX-512. A cache line in which no lane is set stays clean.
  void store_where(const Value& mask, const as::Mem& to, const Value& value, Extent extent);

  // Only with AVX-512. Writes a whole vector, which starts with the lanes that are set.
  void store_set(const Value& mask, const as::Mem& to, const Value& value, Extent extent);
  as::Gp count_set(const Value& mask, Extent extent);

  // Sums are in whole vectors of float64, however many lanes the other values have.
  int doubles_in_a_vector() const { return has_avx512() ? 8 : 4; }
  as::Vec room_for_doubles() { return has_avx512() ? as::Vec(cc_.newZmm()) : as::Vec(cc_.newYmm()); }
  std::vector<as::Vec> as_doubles(const Value& value);

  Value bits(DType dtype, uint64_t pattern);
  Value number(DType dtype, double value);  // of a real or an integer dtype

  template <class... Operands>
  Value make(DType dtype, asmjit::InstId instruction, const Operands&... operands) {
    Value result = fresh(dtype);
    cc_.emit(instruction, result.reg, operand(operands)...);
    return result;
  }
  // In the dtype of the first operand.
  template <class... Others>
  Value apply(ByWidth instructions, const Value& first, const Others&... others) {
    return make(first.dtype, choose(instructions, first.dtype), first, others...);
  }
  Value compare(Relation relation, const Value& a, const Value& b);
  Value select(const Value& mask, const Value& where_set, const Value& where_clear);
  Value logic(Logic logic, const Value& a, const Value& b);  // bit by bit
  Value negation(const Value& mask);

  // The low 16 bits of each lane, side by side; and room for them.
  as::Vec packed_words(const Value& value);
  as::Vec room_for_words() { return count() > 8 ? as::Vec(cc_.newYmm()) : as::Vec(cc_.newXmm()); }
  as::Compiler& compiler() { return cc_; }

 private:
  static const as::Reg& operand(const Value& value) { return value.reg; }
  static const asmjit::Operand& operand(const asmjit::Operand& other) { return other; }
  static asmjit::Imm operand(int immediate) { return {immediate}; }

  bool is_wide(DType dtype) const;
  asmjit::InstId choose(ByWidth instructions, DType dtype) const {
    return is_wide(dtype) ? instructions.wide : instructions.narrow;
  }
  Value fresh(DType dtype);
  // The integer dtype whose lanes hold the bytes of a bool, on their way from memory.
  DType carrier() const { return is_wide(bool_) ? int64 : int32; }
  Value spread(DType dtype, const as::Gp& element);
  Value within(Extent extent, const Value& mask);
  void store_avx512(const as::Mem& to, const Value& value, const as::KReg* mask);
  void store_narrow_avx2(const as::Mem& to, const Value& value);

  as::Compiler& cc_;
  InstructionSet set_;
  int lane_bytes_;
  asmjit::BaseNode* end_of_constants_;
  std::map<std::pair<bool, uint64_t>, as::Reg> constants_;  // by whether they are wide
  as::KReg tail_mask_;
};

}  // namespace inlay::kernels::cpu::x86
