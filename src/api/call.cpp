#include "api/call.h"

#include <algorithm>

#include "autograd/anomaly.h"
#include "autograd/views.h"
#include "lazy/formula.h"
#include "ops/fused/temporaries.h"
#include "ops/fused/under_mask.h"
#include "tensor/dry_run.h"

namespace inlay::core {

using Role = Handle::Role;

namespace {

bool is_a_temporary_copy(const Argument& argument) {
  const Tensor* temporary = argument.temporary();
  return temporary != nullptr && (Handle::role(*temporary) == Role::pick || Handle::role(*temporary) == Role::copy);
}

// The tensor of a bound that may be left out, or of any other argument; null if it has none.
const Tensor* any_tensor_in(const Argument& argument) {
  const auto* bound = argument.as<std::optional<Operand>>();
  return bound != nullptr && *bound ? &(*bound)->tensor() : argument.tensor();
}

// A number or a 0-d tensor is the same for every element, whether or not the mask is set there.
bool is_uniform(const Tensor* operand) {
  if (operand == nullptr || !operand->defined()) return true;
  Impl& t = impl(*operand);
  return t.rank() == 0 && !is_storage_only(t.dtype) && (!thread_state.grad || edge(t) == nullptr);
}

bool has_a_read(const Argument& argument) {
  const Tensor* tensor = argument.tensor();
  return tensor != nullptr && is_a_read(*tensor);
}

bool has_any_read(Arguments arguments) {
  bool found = false;
  for (const Argument& argument : arguments) found |= has_a_read(argument);
  return found;
}

Flaw worst_flaw_among(Arguments arguments) {
  Flaw worst = Flaw::none;
  const auto note = [&](Input input) { worst = std::max(worst, worst_flaw({&input, 1})); };
  for (const Argument& argument : arguments) {
    const auto* bound = argument.as<std::optional<Operand>>();
    if (bound != nullptr && *bound) note(**bound);
    if (const auto* reference = argument.as<TensorRef>()) note(Input::if_defined(reference->get()));
    if (const auto* operand = argument.as<Operand>()) note(*operand);
    if (const auto* number = argument.as<Scalar>()) note(*number);
    if (const auto* tensors = argument.as<std::vector<Tensor>>()) std::ranges::for_each(*tensors, note);
  }
  return worst;
}

}  // namespace

struct Call::UnderMask {
  Tensor mask;
  Tensor dense[kernels::max_arity];
};

// For the modes that look at an op's results.
struct Call::Watching {
  // An op may pass through an infinity that is not in its result, so DetectAnomaly looks only at that.
  std::optional<Unjudged> unjudged;
  Flaw in_inputs = Flaw::none;
  std::optional<FollowedOp> followed;
};

Call::Call(const OpInfo& op, Arguments arguments, Caller caller)
    : op_(op), arguments_(arguments), scope_(op.name, caller) {
  if (op.writes) {
    prepare_write(scope_.is_outermost());
  } else if (op.kind == OpKind::elementwise && has_any_read(arguments)) {
    move_under_mask();
  }
  if (thread_state.anomaly || is_dry_run()) start_watching();
}

[[gnu::cold]] void Call::start_watching() {
  watching_ = std::make_unique<Watching>();
  if (is_dry_run()) watching_->followed.emplace(op_, arguments_, scope_.is_outermost());
  if (!thread_state.anomaly || op_.kind == OpKind::view || op_.kind == OpKind::creation) return;
  watching_->in_inputs = worst_flaw_among(arguments_);
  watching_->unjudged.emplace();
}

Call::~Call() {
  for (const Argument& argument : arguments_) {
    Tensor* temporary = argument.temporary();
    if (temporary == nullptr) continue;
    // With its source gone, a view of a temporary is seen to be alone, and so a write through a subscript to be lost.
    if (op_.kind == OpKind::view && temporary->defined()) Handle::clear(*temporary);
    drop_if_lazy(*temporary);
  }
}

const Argument& Call::first_tensor() const {
  return *std::ranges::find_if(arguments_, [](const Argument& argument) { return argument.tensor() != nullptr; });
}

void Call::prepare_write(bool is_outermost) const {
  const Argument& target = first_tensor();
  if (is_outermost && is_a_temporary_copy(target)) fail_lost_write();
  if (op_.kind != OpKind::elementwise) return;
  for (const Argument& argument : arguments_) {
    if (&argument != &target && argument.temporary() != nullptr) note_last_use(*argument.temporary());
  }
}

[[gnu::noinline]] void Call::move_under_mask() {
  const auto may_serve = [&](const Argument& argument) {
    if (!has_a_read(argument)) return is_uniform(any_tensor_in(argument));
    return !op_.checks_values || is_floating_point(argument.tensor()->dtype());
  };
  if (!std::ranges::all_of(arguments_, may_serve)) return;
  auto found = std::make_unique<UnderMask>();
  Tensor* next = found->dense;
  for (const Argument& argument : arguments_) {
    if (!has_a_read(argument)) continue;
    std::optional<DenseRead> read = take_dense(*argument.tensor());
    if (!read || (found->mask.defined() && !Formula::are_the_same(impl(found->mask), impl(read->mask)))) return;
    found->mask = std::move(read->mask);
    *next++ = std::move(read->values);
  }

  next = found->dense;
  for (const Argument& argument : arguments_) {
    if (!has_a_read(argument)) continue;
    if (Tensor* temporary = argument.temporary()) {
      *temporary = std::move(*next++);
    } else {
      *const_cast<TensorRef*>(argument.as<TensorRef>()) = std::move(*next++);  // which the entry point took by value
    }
  }
  under_mask_ = std::move(found);
}

Role Call::role_of_view(const Tensor& result) const {
  const Argument& source = first_tensor();
  if (is_a_temporary_copy(source) || impl(result).storage.get() != impl(*source.tensor()).storage.get())
    return Role::copy;
  const bool is_unseen = source.temporary() != nullptr && Handle::role(*source.temporary()) == Role::part_of_unseen;
  return is_unseen ? Role::part_of_unseen : Role::plain;
}

void Call::finish(Tensor& result) {
  if (watching_) {
    if (watching_->unjudged) check_forward(impl(result), watching_->in_inputs);
    if (watching_->followed) watching_->followed->note_result(result);
  }
  if (under_mask_) result = lazy_read(result, under_mask_->mask);
  Handle::set_role(result, op_.kind == OpKind::view ? role_of_view(result) : Role::plain);
}

void Call::finish(std::span<Tensor> results) {
  for (Tensor& result : results) finish(result);
}

void Call::finish_each(std::initializer_list<Tensor*> results) {
  for (Tensor* result : results) {
    if (result->defined()) finish(*result);
  }
}

void refuse_chain(const char* op, const Operand& left, const Operand& right, Role role) {
  const Role before = Handle::role(left.tensor());
  const bool is_chained = before == role || (before == Role::equality && role == Role::ordering);
  if (!is_chained || (right.is_number() ? right.number().dtype() : right.tensor().dtype()) == bool_) return;
  const Scope scope(op, left.caller(), untraced);
  fail("comparisons do not chain in C++; for 0 < x < 1, write (0 < x) & (x < 1)");
}

}  // namespace inlay::core
