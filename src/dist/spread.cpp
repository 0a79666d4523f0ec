#include "dist/spread.h"

#include "dist/own_sources.h"
#include "dist/picks.h"
#include "dist/transfers.h"
#include "inlay/creation.h"
#include "tensor/impl.h"

namespace inlay::dist {

using namespace core;

namespace {

Spread take_spread(Sharded& t) {
  const Sharded taken = std::move(t);
  const Spread& spread = spread_of(taken);
  ShardedState& state = state_of(taken);
  if (state.is_shared()) return spread;
  return std::move(state.spread);
}

bool is_plain_tensor(ShardedOperand& operand) { return Access::plain(operand) && !Access::plain(operand)->is_number(); }

std::string plain_tensors_among(std::span<ShardedOperand> operands) {
  std::string text;
  for (ShardedOperand& operand : operands) {
    if (!is_plain_tensor(operand)) continue;
    const Tensor& plain = Access::plain(operand)->tensor();
    text += fmt::format("{}a plain {}{}", text.empty() ? "" : " and ", described(plain),
                        needs_gradient(plain) ? " that needs a gradient" : "");
  }
  return text;
}

}  // namespace

Spread Spread::common(ProcessGroup& process_group, Tensor whole) {
  const Shape shape = whole.shape();
  return {&process_group, std::move(whole), {shape, 0, {}}};
}

Shape Spread::visible_shape() const { return subshape(split.shape, is_held ? 1 : 0, rank_of(split.shape)); }

Sharded as_sharded(Spread spread, Access::Role role) {
  Ref<ShardedState> state = make_ref<ShardedState>();
  state->spread = std::move(spread);
  return Access::wrap(state.leak(), role);
}

const Spread& spread_of(const Sharded& t) {
  if (!t.defined()) fail("the sharded tensor is undefined");
  ShardedState& state = state_of(t);
  if (state.pick) {
    state.spread = read(*state.pick);
    state.pick = nullptr;
  }
  return state.spread;
}

Tensor as_common(const Spread& spread) {
  if (spread.is_common()) return spread.local;
  require_own_sources(*spread.process_group, spread.local);
  const Tensor whole = gather_to_common(*spread.process_group, spread.local, spread.split);
  return spread.is_held ? whole.squeeze(0) : whole;
}

Spread readable(Spread spread) {
  if (spread.is_held) return Spread::common(*spread.process_group, as_common(spread));
  if (!spread.is_common()) require_own_sources(*spread.process_group, spread.local);
  return spread;
}

Tensor stand_in(const Spread& spread) {
  return empty(spread.visible_shape(), {.dtype = spread.local.dtype(), .device = "meta"});
}

std::vector<Value> admit(std::span<ShardedOperand> operands, ProcessGroup* process_group) {
  for (ShardedOperand& operand : operands) {
    if (Access::plain(operand)) continue;
    ProcessGroup* own = spread_of(Access::sharded(operand)).process_group.get();
    if (process_group != nullptr && process_group != own) fail("the operands are sharded over different groups");
    process_group = own;
  }
  if (process_group == nullptr) fail("none of the operands is sharded");
  if (std::ranges::any_of(operands, is_plain_tensor))
    process_group->check([&] { return plain_tensors_among(operands); });

  std::vector<Value> values(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    std::optional<Operand>& plain = Access::plain(operands[i]);
    if (!plain) {
      values[i].spread = readable(take_spread(Access::sharded(operands[i])));
    } else if (plain->is_number()) {
      values[i] = {plain->number(), {.process_group = process_group, .local = {}, .split = {}}};
    } else {
      values[i].spread = Spread::common(*process_group, std::move(Handle::tensor(*plain)));
    }
  }
  return values;
}

Value admit(ShardedOperand& operand, ProcessGroup& process_group) {
  return std::move(admit({&operand, 1}, &process_group)[0]);
}

std::optional<int> matching_axis(const Shape& value, const Split& result) {
  const int axis = result.axis + rank_of(value) - rank_of(result.shape);
  if (axis < 0 || value[axis] != result.shape[result.axis]) return std::nullopt;
  return axis;
}

Operand share_of(Value value, const Split& result) {
  if (value.number) return *value.number;
  Spread& spread = value.spread;
  ProcessGroup& process_group = *spread.process_group;
  const std::optional<int> axis = matching_axis(spread.split.shape, result);
  if (!axis) return whole_to_own(process_group, as_common(spread));
  if (spread.is_common()) return part_to_own(process_group, spread.local, *axis, result.parts);
  const Split wanted{spread.split.shape, *axis, result.parts};
  if (wanted == spread.split) return std::move(spread.local);
  return moved_between(process_group, spread.local, spread.split, wanted);
}

Operand whole_of(Value value) {
  if (value.number) return *value.number;
  if (value.is_split()) fail("the target is replicated, but an operand is split; call full() on that");
  return std::move(value.spread.local);
}

}  // namespace inlay::dist
