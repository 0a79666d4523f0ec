// Stands in for x86/ on other processors, and in a build without asmjit.
#include "kernels/cpu/fused/emitted.h"

namespace inlay::kernels::cpu {

InstructionSet instruction_set() { return InstructionSet::none; }

bool EmittedLoop::has_rule(const LoweredSteps& /*steps*/, int /*index*/, InstructionSet /*set*/, int /*lane_bytes*/) {
  return false;
}

std::unique_ptr<EmittedLoop> EmittedLoop::emit(const LoweredSteps& /*steps*/, const LoopSpec& /*spec*/) { return {}; }

EmittedLoop::~EmittedLoop() = default;

}  // namespace inlay::kernels::cpu
