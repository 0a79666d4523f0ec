// What it matters that a Sharded is a temporary: a write to the copy that t[mask] reads would be lost, and a comparison
// of a comparison is a slip.
#pragma once

#include "dist/spread.h"

namespace inlay::dist {

bool is_copy(ShardedOperand& operand);
void refuse_lost_write(ShardedOperand& target);
Sharded with_role(const Sharded& t, Access::Role role);
Sharded as_view(const Sharded& view, bool is_of_copy);

// As core::refuse_chain.
void refuse_chain(const char* op, ShardedOperand& left, ShardedOperand& right, Access::Role role);

}  // namespace inlay::dist
