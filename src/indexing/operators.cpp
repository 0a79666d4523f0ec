// t[key], and what assignment to a temporary means.
#include "indexing/operators.h"

#include "autograd/views.h"
#include "indexing/routes.h"
#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "lazy/formula.h"
#include "ops/fused/temporaries.h"
#include "ops/fused/under_mask.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;
using Role = Handle::Role;

namespace {

Pick as_pick(Subscript&& s) {
  Tensor& index = s.mask.defined() ? s.mask : s.positions.list;
  return {std::move(s.view), std::move(index), s.axes(), s.positions.is_borrowed, s.of_expanded};
}

Subscript as_subscript(Pick pick) {
  Subscript s = {std::move(pick.view), {}, {{}, pick.axes, pick.borrows_index}, pick.of_expanded};
  Tensor& index = impl(pick.index).dtype == bool_ ? s.mask : s.positions.list;
  index = std::move(pick.index);
  return s;
}

// The graph edge and the grad mode are those of the subscript, and so is its place among the reads of the same value.
Tensor gather_as_subscripted(const Pick& pick, const Gather& gather, Caller caller) {
  impl(pick.view).history.node = gather.source_node;
  const EnableGrad guard;
  Tensor result = read(as_subscript(pick), caller);
  if (gather.source_node) impl(result).history.node->sequence = gather.sequence;
  return result;
}

Ref<Lazy> lazy_subscript(Subscript&& plan, const Key& key) {
  Gather gather = {gather_as_subscripted, thread_state.grad ? edge(impl(plan.view)) : nullptr};
  if (gather.source_node) gather.sequence = next_sequence();
  const bool is_assigned_to = thread_state.assignment == Handle::frame(key);
  return Lazy::read(as_pick(std::move(plan)), std::move(gather),
                    is_assigned_to ? Lazy::Purpose::assignment : Lazy::Purpose::subscript);
}

// `inherited` is the role of a temporary that is subscripted again.
Tensor subscript(const Tensor& t, const Key& key, Role inherited) {
  const Scope scope("subscript", key.caller(), untraced);
  Subscript plan = plan_subscript(t, key);
  if (inherited == Role::part_of_expanded) plan.of_expanded = true;
  const bool of_copy = inherited == Role::pick || inherited == Role::copy;
  const bool is_lost = of_copy || inherited == Role::part_of_unseen;
  const auto follow = [&, first_picked = plan.axes().first](uint64_t result) {
    if (is_dry_run() && scope.is_outermost()) thread_state.dry_run->note_subscript(result, impl(t), key, first_picked);
  };
  if (!plan.is_basic()) {
    Ref<Lazy> read = lazy_subscript(std::move(plan), key);
    follow(read->serial());
    return Handle::wrap(std::move(read), is_lost ? Role::copy : Role::pick);
  }
  Impl& view = impl(plan.view);
  view.subscript = key.caller();
  follow(view.serial);
  Role role = plan.of_expanded ? Role::part_of_expanded : Role::view;
  if (is_lost) role = of_copy ? Role::copy : Role::part_of_unseen;
  return Handle::with_role(std::move(plan.view), role);
}

// An assignment to a part of a temporary that nothing else can see would be lost, whatever made it.
Role role_to_inherit(const Tensor& temporary) {
  const Role role = Handle::role(temporary);
  if (role == Role::pick || role == Role::copy) return role;
  const bool is_unseen = temporary.defined() && !is_a_read(temporary) && is_alone(impl(temporary));
  return is_unseen ? Role::part_of_unseen : role;
}

bool is_a_subscript(const Tensor& t) {
  const Role role = Handle::role(t);
  return role != Role::plain && role != Role::ordering && role != Role::equality;
}

// Whether compound assignment is just an in-place op on it.
bool is_updated_in_place(const Tensor& t) { return !is_a_subscript(t) || Handle::role(t) == Role::view; }

Caller subscript_caller(const Tensor& t) { return is_a_read(t) ? read_behind(t)->caller() : impl(t).subscript; }

// Where an assignment to a subscript's result lands. An advanced subscript is used up by it.
Subscript destination(Tensor& t) {
  const Role role = Handle::role(t);
  if (role == Role::view) return {t, {}, {}};
  const Scope scope("assignment", subscript_caller(t), untraced);
  if (role == Role::part_of_expanded) fail_expanded_target();
  if (role == Role::copy || role == Role::part_of_unseen) fail_lost_write();
  Subscript claimed = as_subscript(read_behind(t)->take_pick());
  Handle::clear(t);
  if (claimed.of_expanded) fail_expanded_target();
  note_last_use(claimed.mask);
  return claimed;
}

[[noreturn]] void fail_lost_assignment(Caller caller) {
  const Scope scope("assignment", caller, untraced);
  fail("this temporary is not a subscript, so the value would be lost; write t[Ellipsis] = v or t.copy_(v)");
}

// Whether the value is a lazy read under the mask of the write, which has then been done. See Note [Under a mask].
bool write_under_same_mask(std::optional<Arithmetic> kind, const Subscript& target, Operand& value, Caller caller) {
  if (!can_write_densely(target)) return false;
  const Scope scope("index_put_", caller, untraced);
  std::optional<DenseRead> read = take_dense(value.tensor());
  if (!read || read->values.device() != target.view.device()) return false;
  if (!Formula::are_the_same(impl(read->mask), impl(target.mask))) return false;
  const Span span(TraceEvent::Kind::op, "index_put_", caller);
  // These may read the target, and must be gone before it is written.
  read->mask = Tensor();
  Handle::clear(Handle::tensor(value));
  note_last_use(read->values);
  write_densely(kind, target, read->values);
  return true;
}

void assign_to(Tensor& t, Operand& value) {
  if (!is_a_subscript(t)) fail_lost_assignment(value.caller());
  const Caller caller = subscript_caller(t);
  const Temporary temporary(value);
  note_last_use(value.tensor());
  if (Handle::role(t) == Role::view) {
    assign(t, value, caller);
    return;
  }
  const Subscript target = destination(t);
  if (is_a_read(value.tensor()) && write_under_same_mask(std::nullopt, target, value, caller)) return;
  assign(target, value, caller);
}

std::optional<Arithmetic> arithmetic_of(std::string_view symbol) {
  const size_t place = std::string_view("+-*/").find(symbol);
  return place != std::string_view::npos ? std::optional(static_cast<Arithmetic>(place)) : std::nullopt;
}

// See Note [Temporaries].
Tensor subscript_by_temporary(const Tensor& t, Key& key, Role inherited) {
  Tensor* index = Handle::lone_tensor(key);
  if (index == nullptr) return subscript(t, key, inherited);
  const Temporary temporary(*index);
  return subscript(t, key, inherited);
}

}  // namespace

void core::update_temporary(Tensor& temporary, Operand& value, InPlace in_place, std::string_view symbol) {
  if (is_updated_in_place(temporary)) {
    in_place(temporary, value, value.caller());
    return;
  }
  const Temporary last_use(value);
  const Subscript target = destination(temporary);
  if (const std::optional<Arithmetic> kind = arithmetic_of(symbol)) {
    if (is_a_read(value.tensor()) && write_under_same_mask(kind, target, value, value.caller())) return;
    update(*kind, target, value, value.caller());
    return;
  }
  const Scope scope("index_put_", value.caller());
  modify(target, value, [&](const Tensor& cells) { in_place(cells, value, value.caller()); });
}

void detail::AssignedValue::announce(Frame frame) noexcept { thread_state.assignment = frame; }

Tensor Tensor::operator[](const Key& key) const& { return subscript(*this, key, Role::plain); }
Tensor Tensor::operator[](const Key& key) && { return subscript(*this, key, role_to_inherit(*this)); }
Tensor Tensor::operator[](Key&& key) const& { return subscript_by_temporary(*this, key, Role::plain); }
Tensor Tensor::operator[](Key&& key) && { return subscript_by_temporary(*this, key, role_to_inherit(*this)); }

void Tensor::operator=(detail::AssignedValue&& value) && { assign_to(*this, value); }

void Tensor::operator=(std::initializer_list<Literal> values) && {
  if (!is_a_subscript(*this)) fail_lost_assignment({{}, nullptr});
  const Caller caller = subscript_caller(*this);
  const Subscript target = destination(*this);
  const Tensor stored = [&] {
    const Scope scope("assignment", caller, untraced);
    return tensor(Literal(values), {target.view.dtype(), target.view.device()});
  }();
  assign(target, stored, caller);
}

}  // namespace inlay
