// A store that is a single emitted loop over its operands where they lie, with no tiles and no blocks.
#pragma once

#include "kernels/fused.h"

namespace inlay::kernels::cpu {

// As FusedKernels::store. It declines short or stepped rows, and steps that have no rule.
bool store_in_one_loop(const View& out, const Program& program);

}  // namespace inlay::kernels::cpu
