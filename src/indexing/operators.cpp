// t[key], and what assignment to a temporary means.
#include "indexing/operators.h"

#include "indexing/selection.h"
#include "inlay/creation.h"
#include "ops/fused/temporaries.h"
#include "ops/fused/under_mask.h"

namespace inlay {

using namespace core;
using Role = Handle::Role;

namespace {

// `inherited` is the role of a temporary that is subscripted again.
Tensor subscript(const Tensor& t, const Key& key, Role inherited) {
  const Scope scope("subscript", key.caller(), untraced);
  Subscript plan = plan_subscript(t, key);
  if (inherited == Role::part_of_expanded) plan.of_expanded = true;
  const bool of_copy = inherited == Role::selection || inherited == Role::part_of_selection;
  if (!plan.is_basic() && !of_copy)
    return Handle::wrap(Selection::defer(std::move(plan), key.caller()), Role::selection);

  if (!plan.is_basic()) {  // it can never be assigned to, so there is no reason to wait
    const OutsideScope outside;
    plan.view = read(plan, key.caller());
  }
  impl(plan.view).subscript = key.caller();
  Role role = plan.of_expanded ? Role::part_of_expanded : Role::view;
  if (of_copy) role = Role::part_of_selection;
  return Handle::with_role(std::move(plan.view), role);
}

Caller subscript_caller(const Tensor& t) {
  const Referent* referent = Handle::referent(t);
  return referent->is_deferred ? static_cast<const Selection*>(referent)->caller() : impl(t).subscript;
}

// Where an assignment to a subscript's result lands. A selection is used up by it.
Subscript destination(Tensor& t) {
  const Role role = Handle::role(t);
  if (role == Role::view) return {t, {}, {}};
  const Scope scope("assignment", subscript_caller(t), untraced);
  if (role == Role::part_of_expanded) fail_expanded_target();
  if (role == Role::part_of_selection)
    fail("t[mask][i] = v would write to a copy, and be lost; put both indices in one key, or name the copy first");
  Subscript claimed = static_cast<Selection*>(Handle::referent(t))->claim();
  Handle::clear(t);
  if (claimed.of_expanded) fail_expanded_target();
  note_last_use(claimed.mask);
  return claimed;
}

[[noreturn]] void fail_lost_assignment(Caller caller) {
  const Scope scope("assignment", caller, untraced);
  fail("this temporary is not a subscript, so the value would be lost; write t[Ellipsis] = v or t.copy_(v)");
}

// Whether the value, which is put off, is a read under the mask of the write, which has then been done. See Note [Under
// a mask].
bool write_under_same_mask(std::optional<Arithmetic> kind, const Subscript& target, Operand& value, Caller caller) {
  if (!can_write_densely(target)) return false;
  const Scope scope("index_put_", caller, untraced);
  std::optional<DenseRead> read = take_dense(value.tensor());
  if (!read || read->values.device() != target.view.device()) return false;
  if (!Pending::are_the_same(impl(read->mask), impl(target.mask))) return false;
  // These may read the target, and must be gone before it is written.
  read->mask = Tensor();
  Handle::clear(Handle::tensor(value));
  note_last_use(read->values);
  write_densely(kind, target, read->values);
  return true;
}

void assign_to(Tensor& t, Operand& value) {
  if (Handle::role(t) == Role::plain) fail_lost_assignment(value.caller());
  const Caller caller = subscript_caller(t);
  const Temporary temporary(value);
  note_last_use(value.tensor());
  if (Handle::role(t) == Role::view) {
    assign(t, value, caller);
    return;
  }
  const Subscript target = destination(t);
  if (is_deferred(value) && write_under_same_mask(std::nullopt, target, value, caller)) return;
  assign(target, value, caller);
}

void update_through(Arithmetic kind, Tensor& t, Operand& value) {
  if (Handle::role(t) == Role::plain || Handle::role(t) == Role::view) {
    update_by_temporary(kind, t, value);
    return;
  }
  const Temporary temporary(value);
  const Subscript target = destination(t);
  if (is_deferred(value) && write_under_same_mask(kind, target, value, value.caller())) return;
  update(kind, target, value, value.caller());
}

// See Note [Temporaries].
Tensor subscript_by_temporary(const Tensor& t, Key& key, Role inherited) {
  Tensor* index = Handle::lone_tensor(key);
  if (index == nullptr) return subscript(t, key, inherited);
  const Temporary temporary(*index);
  return subscript(t, key, inherited);
}

}  // namespace

void core::change_through(Tensor& temporary, const Operand& value, const Change& change) {
  if (Handle::role(temporary) == Role::plain || Handle::role(temporary) == Role::view) {
    change(temporary);
    return;
  }
  const Subscript target = destination(temporary);
  const Scope scope("index_put_", value.caller());
  modify(target, value, change);
}

void detail::AssignedValue::announce(Caller caller) noexcept { thread_state.assignment = caller; }

Tensor Tensor::operator[](const Key& key) const& { return subscript(*this, key, Role::plain); }
Tensor Tensor::operator[](const Key& key) && { return subscript(*this, key, role_); }
Tensor Tensor::operator[](Key&& key) const& { return subscript_by_temporary(*this, key, Role::plain); }
Tensor Tensor::operator[](Key&& key) && { return subscript_by_temporary(*this, key, role_); }

void Tensor::operator=(detail::AssignedValue&& value) && { assign_to(*this, value); }

void Tensor::operator=(std::initializer_list<Literal> values) && {
  if (role_ == Role::plain) fail_lost_assignment({{}, nullptr});
  const Caller caller = subscript_caller(*this);
  const Subscript target = destination(*this);
  const Tensor stored = [&] {
    const Scope scope("assignment", caller, untraced);
    return tensor(Literal(values), {target.view.dtype(), target.view.device()});
  }();
  assign(target, stored, caller);
}

void Tensor::operator+=(detail::AssignedValue&& value) && { update_through(Arithmetic::add, *this, value); }
void Tensor::operator-=(detail::AssignedValue&& value) && { update_through(Arithmetic::sub, *this, value); }
void Tensor::operator*=(detail::AssignedValue&& value) && { update_through(Arithmetic::mul, *this, value); }
void Tensor::operator/=(detail::AssignedValue&& value) && { update_through(Arithmetic::div, *this, value); }

}  // namespace inlay
