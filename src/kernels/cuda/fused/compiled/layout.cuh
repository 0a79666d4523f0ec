// How the threads of a compiled kernel are laid over a statement's operands. Its sizes and offsets take 32 bits, so a
// statement that needs more has no plan.
#pragma once

#include <optional>

#include "kernels/cuda/fused/compiled/plan.h"
#include "kernels/cuda/reduction/thread_groups.cuh"

namespace inlay::kernels::cuda::compiled {

std::optional<Plan> plan_store(const View& out, const Program& program, const LoweredSteps& steps);

// `groups` are those that would reduce the values if they were in memory. The caller adds the reducer.
std::optional<Plan> plan_reduction(const View& out, const Program& program, const LoweredSteps& steps,
                                   const ThreadGroups& groups);

}  // namespace inlay::kernels::cuda::compiled
