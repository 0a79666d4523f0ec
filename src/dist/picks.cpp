#include "dist/picks.h"

#include "autograd/record.h"
#include "dist/declarations.h"
#include "dist/elementwise.h"
#include "dist/interleaving.h"
#include "inlay/dist/sharded_ops.h"

namespace inlay::dist {

using namespace core;

namespace {

// Where the split axis is, among those of the mask.
enum class Crossing { none, first_axis, later_axis };

Crossing crossing_of(const Spread& view, int first, int count) {
  if (view.is_common() || view.split.axis < first || view.split.axis >= first + count) return Crossing::none;
  return view.split.axis == first ? Crossing::first_axis : Crossing::later_axis;
}
Crossing crossing_of(const Pick& pick) { return crossing_of(pick.view, pick.first, pick.count); }

Tensor share_of_mask(const Spread& view, Value mask, int first) {
  if (view.is_common()) return whole_of(std::move(mask)).tensor();
  if (crossing_of(view, first, rank_of(mask.shape())) == Crossing::none) return as_common(mask.spread);
  const Split split{mask.shape(), view.split.axis - first, view.split.parts};
  return share_of(std::move(mask), split).tensor();
}

Key key_for(const Tensor& mask, int first) {
  if (first == 0) return mask;
  std::vector<Index> indices(first, Slice());
  indices.emplace_back(mask);
  return indices;
}

Shape picked_shape(const Pick& pick, int64_t entries) {
  return splice(pick.view.split.shape, pick.first, pick.count, {entries});
}

// That of the result if the mask does not cross the split axis, which then stays split.
Split split_beside(const Pick& pick, int64_t entries) {
  const Split& split = pick.view.split;
  return {picked_shape(pick, entries), split.axis < pick.first ? split.axis : split.axis - pick.count + 1, split.parts};
}

// That of the result if its list of cells is divided so.
Split split_of_cells(const Pick& pick, const Parts& parts) {
  return {picked_shape(pick, total_size(parts)), pick.first, parts};
}

std::string form_of(const Pick& pick) {
  return fmt::format("a mask on {} axes of {}", pick.count,
                     described(pick.view.local.dtype(), pick.view.split.shape, pick.view.local.device()));
}

// For a mask that is split along its first axis, each rank's cells follow one another.
Parts parts_of_cells(const Pick& pick, int64_t own_count) {
  return parts_ordered_like(pick.view.split.parts, pick.view.process_group->gather(own_count));
}

Interleaving interleaving_of(const Pick& pick) {
  const Spread& view = pick.view;
  return {*view.process_group, pick.mask.to(view.local.device()), view.split.axis - pick.first, view.split.parts};
}

int64_t set_count(const Tensor& mask) { return mask.count_nonzero().item<int64_t>(); }

// As in an ordinary assignment, leading 1s beyond the target's axes do not count.
bool fits(const Shape& value, const Shape& target) {
  return broadcasts_to(value, padded_to(target, std::max(rank_of(value), rank_of(target))));
}

void require_fit(const Value& value, const Spread& view, const Shape& target) {
  const Shape visible = subshape(target, view.is_held ? 1 : 0, rank_of(target));
  if (!fits(value.shape(), visible))
    fail<IndexError>("the value's shape, {}, does not broadcast to that of the subscript, {}", value.shape(), visible);
}

// The value's axis for the list of cells, unless it gives every cell the same.
std::optional<int> entries_axis(const Pick& pick, const Value& value) {
  const int axis = rank_of(value.shape()) - (rank_of(pick.view.split.shape) - pick.first - pick.count) - 1;
  if (axis < 0 || value.shape()[axis] == 1) return std::nullopt;
  return axis;
}

// Whether each cell gets the same, and that fits. Then nothing need be counted.
bool is_fill(const Pick& pick, const Value& value) {
  const Shape one_cell = picked_shape(pick, 1);
  return fits(value.shape(), subshape(one_cell, pick.view.is_held ? 1 : 0, rank_of(one_cell)));
}

Operand whole_for_each(Value value) {
  if (value.number) return *value.number;
  return whole_to_own(*value.spread.process_group, as_common(value.spread));
}

Operand share_of_interleaved(const Pick& pick, Value value) {
  const Interleaving order = interleaving_of(pick);
  const Split split = split_of_cells(pick, order.kept_parts());
  require_fit(value, pick.view, split.shape);
  const int axis = entries_axis(pick, value).value_or(0);
  if (value.is_split()) return order.from_keepers(share_of(std::move(value), split).tensor(), axis);
  const Tensor whole = whole_to_own(*pick.view.process_group, value.spread.local);
  return whole.index_select(axis, order.own_places().to(whole.device()));
}

// What this rank's cells get.
Operand share_of_cells(const Pick& pick, Value value) {
  if (pick.view.is_common()) return whole_of(std::move(value));
  if (crossing_of(pick) == Crossing::none) {
    const Split split = split_beside(pick, is_fill(pick, value) ? 1 : set_count(pick.mask));
    require_fit(value, pick.view, split.shape);
    return share_of(std::move(value), split);
  }
  if (is_fill(pick, value)) return whole_for_each(std::move(value));

  int64_t own_count = 0;
  pick.view.process_group->check([&] {
    const Write would_be(pick.view.local, {});  // which refuses what cannot be written
    if (crossing_of(pick) == Crossing::first_axis) own_count = set_count(pick.mask);
    return form_of(pick);
  });
  if (crossing_of(pick) == Crossing::later_axis) return share_of_interleaved(pick, std::move(value));
  const Split split = split_of_cells(pick, parts_of_cells(pick, own_count));
  require_fit(value, pick.view, split.shape);
  return share_of(std::move(value), split);
}

// `target` is the temporary that an ordinary subscript gave.
void apply(Tensor&& target, std::optional<Arithmetic> arithmetic, Operand value) {
  if (!arithmetic) {
    std::move(target) = std::move(value);
    return;
  }
  switch (*arithmetic) {
    case Arithmetic::add: std::move(target) += detail::AssignedValue(std::move(value)); break;
    case Arithmetic::sub: std::move(target) -= detail::AssignedValue(std::move(value)); break;
    case Arithmetic::mul: std::move(target) *= detail::AssignedValue(std::move(value)); break;
    case Arithmetic::div: std::move(target) /= detail::AssignedValue(std::move(value)); break;
  }
}

// An assignment drops a value's extra leading 1s, but arithmetic in place does not.
void require_no_extra_axes(std::optional<Arithmetic> arithmetic, const Value& value, const Spread& view, int rank) {
  const int visible = rank - (view.is_held ? 1 : 0);
  if (arithmetic && rank_of(value.shape()) > visible)
    fail("the value has shape {}, but the target has only {} axes, and cannot grow", value.shape(), visible);
}

Operand share_for_view(const Spread& view, Value value) {
  if (view.is_common()) return whole_of(std::move(value));
  require_fit(value, view, view.split.shape);
  return share_of(std::move(value), view.split);
}

}  // namespace

Pick::Pick(Spread source, Value whole_mask, int first_axis)
    : view(std::move(source)),
      first(first_axis),
      count(rank_of(whole_mask.shape())),
      mask(share_of_mask(view, std::move(whole_mask), first)),
      cells(view.local[key_for(mask, first)]) {}

Spread read(Pick& pick) {
  ProcessGroup& process_group = *pick.view.process_group;
  Tensor own;
  const auto read_own = [&] {
    own = std::move(pick.cells);
    return own.size(pick.first);
  };
  if (crossing_of(pick) == Crossing::none) {
    const int64_t entries = read_own();
    if (pick.view.is_common()) return Spread::common(process_group, own);
    return {&process_group, own, split_beside(pick, entries), pick.view.is_held};
  }
  int64_t own_count = 0;
  process_group.check([&] {
    own_count = read_own();
    return form_of(pick);
  });
  if (crossing_of(pick) == Crossing::first_axis)
    return {&process_group, own, split_of_cells(pick, parts_of_cells(pick, own_count))};
  const Interleaving order = interleaving_of(pick);
  return {&process_group, order.to_keepers(own, pick.first), split_of_cells(pick, order.kept_parts())};
}

void write(Pick& pick, std::optional<Arithmetic> arithmetic, Value value) {
  require_no_extra_axes(arithmetic, value, pick.view, rank_of(picked_shape(pick, 1)));
  Operand share = share_of_cells(pick, std::move(value));
  pick.mask = Tensor();  // so that one that is still pending is fused into the write
  apply(std::move(pick.cells), arithmetic, std::move(share));
}

void write(const Spread& view, std::optional<Arithmetic> arithmetic, Value value) {
  require_no_extra_axes(arithmetic, value, view, rank_of(view.split.shape));
  Operand share = share_for_view(view, std::move(value));
  // One element has a hidden axis, and so must a 0-d tensor, or their dtypes would not count alike.
  const bool is_one_element = view.is_held && view.split.shape.size() == 1;
  if (arithmetic && is_one_element && !share.is_number()) share = share.tensor().to(view.local.device()).reshape({1});
  if (arithmetic) {
    update(*arithmetic, view.local, std::move(share));
  } else {
    view.local[Ellipsis] = std::move(share);
  }
}

Sharded op_masked_fill_(const Sharded& x, ShardedOperand& mask, ShardedOperand& value) {
  const Spread& target = spread_of(x);
  ShardedOperand operands[] = {std::move(mask), std::move(value)};
  std::vector<Value> values = admit(operands, target.process_group.get());
  for (const Value& operand : values) {
    if (!broadcasts_to(operand.shape(), x.shape()))
      fail("an operand of shape {} does not broadcast to the target's, {}", operand.shape(), x.shape());
  }
  Operand own_mask = share_for_view(target, std::move(values[0]));
  target.local.masked_fill_(tensor_in(own_mask), share_for_view(target, std::move(values[1])));
  return x;
}

}  // namespace inlay::dist
