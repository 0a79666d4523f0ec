// A store that is a single emitted loop over its operands where they lie, with no tiles and no blocks.
#pragma once

#include <optional>

#include "kernels/fused.h"

namespace inlay::kernels::cpu {

// As FusedKernels::store. It declines short or stepped rows, and steps that have no rule.
bool store_in_one_loop(const View& out, const Program& program);

// The same for an op that is not lazy, whose own kernel would take several passes over each tile:
// out = op(in...), or with no op the one input, where the mask (if there is one) is set.
bool map_in_one_loop(const View& out, std::optional<Op> op, DType compute, std::span<const View> in, const View* mask);

}  // namespace inlay::kernels::cpu
