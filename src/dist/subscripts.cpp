// t[key] on a sharded tensor, and what assignment to it means.
#include "dist/declarations.h"
#include "dist/picks.h"
#include "dist/views.h"
#include "tensor/impl.h"

namespace inlay::dist {

using namespace core;
using detail::ShardedKey;
using Kind = Handle::IndexKind;
using Role = Access::Role;

namespace {

bool is_mask(const ShardedKey::Item& item) { return !item.index || Handle::kind(*item.index) == Kind::tensor; }
bool is_a(const ShardedKey::Item& item, Kind kind) { return item.index && Handle::kind(*item.index) == kind; }

std::optional<Value> take_mask(std::vector<ShardedKey::Item>& items, ProcessGroup& process_group) {
  std::optional<Value> mask;
  bool is_supported = true;
  for (ShardedKey::Item& item : items) {
    is_supported = is_supported && !is_a(item, Kind::boolean) && !(is_mask(item) && mask);
    if (!is_mask(item) || !is_supported) continue;
    ShardedOperand operand =
        item.index ? ShardedOperand(Handle::tensor(*item.index)) : ShardedOperand(std::move(item.mask));
    mask = admit(operand, process_group);
    is_supported = mask->spread.local.dtype() == bool_;
  }
  if (!is_supported)
    fail<IndexError>("a sharded tensor takes integers, slices, None, Ellipsis and one mask; for other keys, {}",
                     remedy);
  return mask;
}

// A key with its ellipsis spelled out, and whole slices in place of its mask.
struct BasicKey {
  std::vector<Index> indices;
  int mask_axis = 0;  // in the view
  // Whether something stands between the mask and an integer, so that NumPy puts the mask's axis first.
  bool is_separated = false;
};

BasicKey basic_key(const std::vector<ShardedKey::Item>& items, const Shape& shape, const Shape& mask) {
  const auto count = [&](Kind kind) {
    return std::ranges::count_if(items, [&](auto& item) { return is_a(item, kind); });
  };
  const int64_t used = count(Kind::integer) + count(Kind::slice) + rank_of(mask);
  if (count(Kind::ellipsis) > 1) fail<IndexError>("a key can have only one ellipsis");
  if (used > rank_of(shape))
    fail<IndexError>("the key indexes {} axes, but the shape {} has {}", used, shape, shape.size());

  BasicKey key;
  int axis = 0;
  int view_axis = 0;
  const auto keep = [&](int64_t axes) {
    key.indices.insert(key.indices.end(), axes, Slice());
    axis += static_cast<int>(axes);
    view_axis += static_cast<int>(axes);
  };
  int runs = 0;
  bool in_run = false;
  for (const ShardedKey::Item& item : items) {
    if (is_mask(item)) {
      if (subshape(shape, axis, axis + rank_of(mask)) != mask)
        fail<IndexError>("a mask of shape {} does not match the shape {} from axis {}; an index mask never broadcasts",
                         mask, shape, axis);
      key.mask_axis = view_axis;
      keep(rank_of(mask));
    } else if (is_a(item, Kind::ellipsis)) {
      keep(rank_of(shape) - used);
    } else if (item.index) {
      key.indices.push_back(*item.index);
      if (!is_a(item, Kind::new_axis)) ++axis;
      if (!is_a(item, Kind::integer)) ++view_axis;
    }
    const bool joins = is_mask(item) || is_a(item, Kind::integer);
    if (joins && !in_run) ++runs;
    in_run = joins;
  }
  keep(rank_of(shape) - axis);
  key.is_separated = runs > 1;
  return key;
}

Spread with_axes_first(const Spread& view, int first, int count) {
  Shape order;
  for (int axis = first; axis < first + count; ++axis) order.push_back(axis);
  for (int axis = 0; axis < rank_of(view.visible_shape()); ++axis) {
    if (axis < first || axis >= first + count) order.push_back(axis);
  }
  return permuted(view, order);
}

Sharded subscript(const Sharded& t, ShardedKey& key, bool is_of_copy) {
  const Scope scope("subscript", key.caller(), untraced);
  const Spread& source = spread_of(t);
  std::vector<ShardedKey::Item>& items = Access::items(key);
  std::optional<Value> mask = take_mask(items, *source.process_group);
  const BasicKey basic = basic_key(items, source.visible_shape(), mask ? mask->shape() : Shape());
  if (!mask) return as_sharded(basic_view(source, basic.indices), is_of_copy ? Role::part_of_selection : Role::view);

  Spread view = items.size() == 1 ? source : basic_view(source, basic.indices);
  if (basic.is_separated) view = with_axes_first(view, basic.mask_axis, rank_of(mask->shape()));
  const int first = (basic.is_separated ? 0 : basic.mask_axis) + (view.is_held ? 1 : 0);
  Ref<ShardedState> state = make_ref<ShardedState>();
  state->pick = std::make_shared<Pick>(std::move(view), std::move(*mask), first);
  // During an assignment t[mask] may be its target, so it waits to be read. At any other time it is read at once, so
  // that no later call is collective by surprise.
  if (thread_state.sharded_assignments == 0) return as_sharded(read(*state->pick), Role::part_of_selection);
  return Access::wrap(state.leak(), is_of_copy ? Role::part_of_selection : Role::selection);
}

const char* name_of(std::optional<Arithmetic> arithmetic) {
  constexpr const char* names[] = {"add_", "sub_", "mul_", "div_"};
  return arithmetic ? names[static_cast<int>(*arithmetic)] : "assignment";
}

void write_whole(const Sharded& target, std::optional<Arithmetic> arithmetic, ShardedOperand& operand) {
  const Scope scope(name_of(arithmetic), operand.caller());
  const Spread& view = spread_of(target);
  write(view, arithmetic, admit(operand, *view.process_group));
}

void write_through(const Sharded& target, std::optional<Arithmetic> arithmetic, ShardedOperand& operand) {
  const Scope scope(name_of(arithmetic), operand.caller());
  const Role role = Access::role(target);
  const bool is_a_subscript = role == Role::view || role == Role::selection || role == Role::part_of_selection;
  if (role == Role::view || (!is_a_subscript && arithmetic)) {
    write_whole(target, arithmetic, operand);
    return;
  }
  if (!is_a_subscript)
    fail("this temporary is not a subscript, so the value would be lost; write t[Ellipsis] = v or t.copy_(v)");
  const std::shared_ptr<Pick> pick = state_of(target).pick;
  if (role == Role::part_of_selection || !pick)
    fail("this would write to a copy that a mask has read, and be lost; put all indices in one key");
  write(*pick, arithmetic, admit(operand, *pick->view.process_group));
}

}  // namespace

Sharded Sharded::operator[](ShardedKey key) const& { return subscript(*this, key, false); }

Sharded Sharded::operator[](ShardedKey key) && {
  return subscript(*this, key, role_ == Role::selection || role_ == Role::part_of_selection);
}

void Sharded::operator=(detail::ShardedValue&& value) && { write_through(*this, std::nullopt, value); }
void Sharded::operator+=(detail::ShardedValue&& value) && { write_through(*this, Arithmetic::add, value); }
void Sharded::operator-=(detail::ShardedValue&& value) && { write_through(*this, Arithmetic::sub, value); }
void Sharded::operator*=(detail::ShardedValue&& value) && { write_through(*this, Arithmetic::mul, value); }
void Sharded::operator/=(detail::ShardedValue&& value) && { write_through(*this, Arithmetic::div, value); }

const Sharded& Sharded::operator+=(ShardedOperand value) const& {
  write_whole(*this, Arithmetic::add, value);
  return *this;
}

const Sharded& Sharded::operator-=(ShardedOperand value) const& {
  write_whole(*this, Arithmetic::sub, value);
  return *this;
}

const Sharded& Sharded::operator*=(ShardedOperand value) const& {
  write_whole(*this, Arithmetic::mul, value);
  return *this;
}

const Sharded& Sharded::operator/=(ShardedOperand value) const& {
  write_whole(*this, Arithmetic::div, value);
  return *this;
}

Sharded op_copy_(const Sharded& x, ShardedOperand& source) {
  write_whole(x, std::nullopt, source);
  return x;
}

Sharded op_fill_(const Sharded& x, ShardedOperand& value) { return op_copy_(x, value); }
Sharded op_add_(const Sharded& a, ShardedOperand& b) { return a += std::move(b); }
Sharded op_sub_(const Sharded& a, ShardedOperand& b) { return a -= std::move(b); }
Sharded op_mul_(const Sharded& a, ShardedOperand& b) { return a *= std::move(b); }
Sharded op_div_(const Sharded& a, ShardedOperand& b) { return a /= std::move(b); }

}  // namespace inlay::dist

void inlay::detail::ShardedValue::count_assignments(int change) noexcept {
  core::thread_state.sharded_assignments += change;
}
