// What a Sharded is inside, and how the operands of one op are brought into line.
#pragma once

#include <memory>
#include <optional>

#include "dist/access.h"
#include "dist/linear_maps.h"
#include "tensor/ref.h"

namespace inlay::dist {

using detail::ShardedOperand;

// A tensor over a process group, in one of three states. See Note [Two kinds of tensor].
//   split:   `local` is this rank's own part.
//   common:  `local` is the whole, and the split has only its shape.
//   held:    one rank has it all, as for t[3]. It is split along a first axis of size 1 that the user does not see, and
//            so can be a view. An op that reads it first makes it common.
struct Spread {
  static Spread common(ProcessGroup& process_group, Tensor whole);

  bool is_common() const { return split.parts.empty(); }
  Part own_part() const { return split.parts[process_group->rank()]; }
  Shape visible_shape() const;

  core::Ref<ProcessGroup> process_group;
  Tensor local;
  Split split;
  bool is_held = false;
};

struct Pick;

struct ShardedState final : core::Counted {
  Spread spread;
  // Set in place of that for t[mask] on the left of an assignment, until something reads it.
  std::shared_ptr<Pick> pick;
};

inline ShardedState& state_of(const Sharded& t) { return *static_cast<ShardedState*>(Access::state(t)); }

Sharded as_sharded(Spread spread, Access::Role role = Access::Role::plain);
// Refuses an undefined one.
const Spread& spread_of(const Sharded& t);
// Split or common.
Spread readable(Spread spread);
Tensor as_common(const Spread& spread);
// A tensor on meta that is like the whole. An op on it gives every rank the errors and the result's form.
Tensor stand_in(const Spread& spread);

// An operand that the ranks are known to agree on. Its spread is split or common, unless it is a number.
struct Value {
  Shape shape() const { return number ? Shape() : spread.split.shape; }
  bool is_split() const { return !number && !spread.is_common(); }

  std::optional<Scalar> number;
  Spread spread;
};

// One check if any is a plain tensor, and none otherwise. It empties the operands, so that a temporary that is still
// pending has no holder but the op. The process group is that of the sharded ones, unless one is given.
std::vector<Value> admit(std::span<ShardedOperand> operands, ProcessGroup* process_group = nullptr);
Value admit(ShardedOperand& operand, ProcessGroup& process_group);

// The value's axis that lines up with the split one, counting from the right, if it has that axis at full size.
std::optional<int> matching_axis(const Shape& value, const Split& result);
// This rank's share of a value that broadcasts to a split result, as a tensor of its own. Elements move only if the
// value is split otherwise.
Operand share_of(Value value, const Split& result);
// The same for a result that is common. Refuses a split value.
Operand whole_of(Value value);

// What the errors for ops that are lacking end with.
inline constexpr const char* remedy = "call full() to gather it on every rank, or local() for this rank's part";

}  // namespace inlay::dist
