// A program as a kernel's argument.
//
// Note [Interpreting on a GPU]. Every thread of a warp runs the same instruction, so a choice among functors costs one
// jump for several elements. The latest value stays in registers. A register cannot be picked by a number that is known
// only at run time, so a value that must wait for a later instruction goes to a slot in shared memory.
//
// A value is a word that holds an integer or a float, as wide as the word allows: half types are widened, and narrow
// integers and bools extended. Each step rounds or wraps its result to its own dtype, so the bits are those of its own
// kernel.
#pragma once

#include <optional>

#include "kernels/cuda/walk.cuh"
#include "kernels/lowering.h"

namespace inlay::kernels::cuda {

// What a word holds.
enum class Holds : uint8_t { integer, float32, float64 };

constexpr Holds held_for(DType dtype) {
  if (dtype == float64) return Holds::float64;
  return is_floating_point(dtype) ? Holds::float32 : Holds::integer;
}

struct Instruction {
  // Where a value is: the latest, a slot, or a constant.
  static constexpr uint8_t latest = 0;
  static constexpr uint8_t first_slot = 1;
  static constexpr uint8_t first_constant = 64;

  Step::Kind kind;
  uint8_t dtype;
  Holds operands_hold;
  uint8_t op_or_input;
  uint8_t from[max_arity];  // `latest` for an operand that it does not have
  uint8_t to;               // a slot, or `latest` alone
};

struct Code {
  static constexpr int max_axes = 4;
  static constexpr int max_instructions = 96;
  static constexpr int max_constants = 24;
  static constexpr int max_slots = 5;
  // The output of a store counts as an input, since a masked one reads it.
  static constexpr int max_operands = max_inputs + 1;

  struct Operand {
    std::byte* data;
    int64_t stride[max_axes];  // in bytes
  };

  int rank;
  Divider size[max_axes - 1];
  Operand operands[max_operands];
  int length;
  Instruction instructions[max_instructions];
  uint64_t constants[max_constants];
};

struct Assembled {
  Code code;
  bool needs_wide_words;
  LoweredSteps steps;  // the last gives the values
};

// What the values are where the program's mask is clear.
enum class WhereClear { zero, output };

// Operand 0 is `out`, in whose memory order the positions count; the inputs follow. Nothing if it does not fit.
std::optional<Assembled> assemble(const View& out, const Program& program, WhereClear where_clear);

}  // namespace inlay::kernels::cuda
