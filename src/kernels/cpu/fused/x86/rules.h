// The instructions for each step. Each rule follows its functor or `convert`, and the tests hold it to their bits.
#pragma once

#include "kernels/cpu/fused/x86/lanes.h"

namespace inlay::kernels::cpu::x86 {

struct Operands {
  Value a;
  Value b;
  Value c;
  DType result;
};
using Rule = Value (*)(Lanes& lanes, const Operands& in);

// Each is null if there is none.
Rule rule_of_map(Op op, DType compute, InstructionSet set);
Rule rule_of_cast(DType to, DType from, InstructionSet set);

// The low bits of each lane, extended as its integer dtype is.
Value wrapped(Lanes& lanes, const Value& value);

}  // namespace inlay::kernels::cpu::x86
