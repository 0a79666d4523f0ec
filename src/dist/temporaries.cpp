#include "dist/temporaries.h"

#include "tensor/input.h"

namespace inlay::dist {

using namespace core;
using Role = Access::Role;

bool is_copy(ShardedOperand& operand) {
  const Role role = Access::role(Access::sharded(operand));
  return role == Role::selection || role == Role::part_of_selection;
}

void refuse_lost_write(ShardedOperand& target) {
  if (is_copy(target)) fail("this would write to a copy that a mask has read, and be lost; write t[mask] = v or += v");
}

Sharded with_role(const Sharded& t, Role role) { return Access::wrap(Ref(Access::state(t)).leak(), role); }

Sharded as_view(const Sharded& view, bool is_of_copy) {
  return with_role(view, is_of_copy ? Role::part_of_selection : Access::role(view));
}

void refuse_chain(const char* op, ShardedOperand& left, ShardedOperand& right, Role role) {
  const Role before = Access::role(Access::sharded(left));
  if (before != role && (before != Role::equality || role != Role::ordering)) return;
  const std::optional<Operand>& plain = Access::plain(right);
  if ((plain ? result_type({*plain}) : Access::sharded(right).dtype()) == bool_) return;
  const Scope scope(op, left.caller(), untraced);
  fail("comparisons do not chain in C++; for 0 < x < 1, write (0 < x) & (x < 1)");
}

}  // namespace inlay::dist
