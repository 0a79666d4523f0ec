#include "indexing/selection.h"

#include "autograd/views.h"
#include "indexing/routes.h"
#include "inlay/autograd.h"
#include "ops/fused/steps.h"
#include "ops/fused/under_mask.h"
#include "tensor/backends.h"

namespace inlay::core {

Selection::Selection(Subscript&& subscript, Caller caller)
    : Unfinished(static_cast<Counted&>(*this)),
      subscript_(std::move(subscript)),
      caller_(caller),
      edge_(thread_state.grad ? edge(impl(subscript_.view)) : nullptr),
      sequence_(edge_ ? next_sequence() : 0) {}

Ref<Selection> Selection::defer(Subscript&& subscript, Caller caller) {
  auto self = Ref<Selection>::adopt(new Selection(std::move(subscript), caller));
  if (may_put_off(impl(self->subscript_.view).numel())) {
    const std::lock_guard lock(self->mutex_);
    self->enlist();
  }
  if (!self->start_watching()) self->read_now();
  return self;
}

bool Selection::start_watching() {
  const Caller assignment = thread_state.assignment;
  const bool is_assigned_to =
      assignment.line == caller_.line && assignment.file == caller_.file && caller_.file != nullptr;
  const auto watch = [&](Watch& reader, const Impl& t) {
    if (!is_assigned_to) return !is_of_dry_run_ && reader.watch(*t.storage, t.bytes());
    reader.watch_regardless(*t.storage, t.bytes());
    return true;
  };
  // The index first: once either is watched another thread may do the read, which keeps only the source.
  const Impl& source = impl(subscript_.view);
  if (subscript_.mask.defined()) {
    if (!watch(index_, impl(subscript_.mask))) return false;
  } else if (subscript_.positions.is_borrowed) {
    if (!watch(index_, impl(subscript_.positions.list))) return false;
  }
  return watch(source_, source);
}

std::optional<Forecast> Selection::forecast() {
  if (used_.load(std::memory_order_acquire)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (result_.defined()) return std::nullopt;
  const Impl& source = impl(subscript_.view);
  Forecast known{source.dtype, source.device(), source.rank() - subscript_.axes().count + 1,
                 {},           edge_,           read_name(subscript_)};
  if (!subscript_.mask.defined()) {
    known.shape = subscript_.positions.compact_shape(source.shape());
    known.rank = rank_of(*known.shape);
  }
  return known;
}

void Selection::unwatch() noexcept {
  source_.unwatch();
  index_.unwatch();
  delist();
}

void Selection::let_go() noexcept {
  unwatch();
  subscript_ = {};
}

// With the mutex held.
void Selection::complete() {
  if (result_.defined() || !subscript_.view.defined()) return;
  const InDryRun as_when_made(is_of_dry_run_ ? thread_state.dry_run : nullptr);
  Subscript as_it_was = [&] {
    const Scope scope("subscript", caller_, untraced);  // a copy of the user's would complete a pending mask
    return subscript_;
  }();
  as_it_was.view = wrap(impl(subscript_.view));
  impl(as_it_was.view).history.node = edge_;
  const OutsideScope outside;
  const EnableGrad guard;
  result_ = read(as_it_was, caller_);
  // Its place in the order is that of the subscript, among the other reads of the same value.
  if (edge_) impl(result_).history.node->sequence = sequence_;
  edge_ = {};
  unwatch();
  if (!assignable_) let_go();
}

// The subscript may yet be assigned to, when nothing is watching its index any more.
void Selection::read_now() {
  const std::lock_guard lock(mutex_);
  if (!assignable_ || !subscript_.positions.list.defined()) {
    complete();
    return;
  }
  Positions snapshot = subscript_.positions.snapshot();
  complete();  // first, since a watched index must be kept alive
  subscript_.positions = std::move(snapshot);
}

Impl& Selection::resolve() {
  if (!used_.load(std::memory_order_acquire)) {
    const std::lock_guard lock(mutex_);
    complete();
    let_go();
    used_ = true;
  }
  return impl(result_);
}

void Selection::drop_right() noexcept try {
  const std::lock_guard lock(mutex_);
  assignable_ = false;
  if (result_.defined()) let_go();
  // Counting a mask on a GPU would wait, and might be handed another op's fault, which could not be thrown from here.
  const bool would_wait = subscript_.mask.defined() && !is_cpu(subscript_.mask.device());
  if (!would_wait) complete();
} catch (...) {  // NOLINT(bugprone-empty-catch): the read stays put off, and fails again when it is used
}

// With the mutex held.
bool Selection::has_dense_form() const {
  if (result_.defined() || was_taken_ || edge_ || !subscript_.mask.defined()) return false;
  const Impl& source = impl(subscript_.view);
  const bool picks_elements = subscript_.axes().count == source.rank();
  return picks_elements && should_put_off(source.shape(), source.dtype, source.device(), {});
}

void Selection::become_argument() noexcept {
  try {
    const std::lock_guard lock(mutex_);
    assignable_ = false;
    if (has_dense_form()) return;
  } catch (...) {  // NOLINT(bugprone-empty-catch): a bad setting, which the op will report
  }
  drop_right();
}

std::optional<DenseRead> Selection::take_dense() {
  const std::lock_guard lock(mutex_);
  if (!has_dense_form()) return std::nullopt;
  was_taken_ = true;
  return dense_read_of(impl(subscript_.view), impl(subscript_.mask));
}

Subscript Selection::claim() {
  const std::lock_guard lock(mutex_);
  if (used_ || was_taken_)
    fail("this subscript's result has been used as a copy, and can no longer write back; assign to t[key] itself");
  if (is_shared()) return subscript_;
  unwatch();
  return std::move(subscript_);
}

}  // namespace inlay::core
