// The side of Lazy that serves advanced subscripts.
#include <cassert>
#include <mutex>

#include "lazy/lazy.h"
#include "lazy/live.h"
#include "lazy/threshold.h"
#include "tensor/dry_run.h"

namespace inlay::core {
namespace {

bool is_mask(const Array& index) { return index.dtype == bool_; }

}  // namespace

Lazy::Lazy(Pick&& pick, Gather&& gather, Purpose purpose)
    : Referent(true),
      dtype_(impl(pick.view).dtype),
      device_(impl(pick.view).device()),
      pick_(std::move(pick)),
      gather_(std::move(gather)),
      maker_(&thread_state),
      serial_(next_serial()),
      purpose_(purpose),
      is_of_dry_run_(is_dry_run()) {
  operands_.emplace_back(*this, impl(pick_.view), 0);
  operands_.emplace_back(*this, impl(pick_.index), 1);
}

Ref<Lazy> Lazy::read(Pick&& pick, Gather&& gather, Purpose purpose) {
  auto self = Ref<Lazy>::adopt(new Lazy(std::move(pick), std::move(gather), purpose));
  if (purpose == Purpose::under_a_mask) self->pick_.view = self->pick_.index = Tensor();
  const bool must_not_wait = self->is_of_dry_run_ && purpose != Purpose::assignment;
  if (must_not_wait || !self->start_watching()) {
    self->complete();
    const std::lock_guard its_lock(self->lock_);
    const std::lock_guard lock(readers_lock);
    LiveLazies::add(*self);  // since it can still be assigned through
  }
  return self;
}

void Lazy::complete_read() {
  const std::lock_guard lock(lock_);
  if (!is_computed()) {
    const Computing computing;
    std::optional<InDryRun> as_when_made;
    if (!is_of_dry_run_) as_when_made.emplace(nullptr);
    const Array& index = operands_[1].array;
    // The subscript may yet be assigned through, when nothing is watching its list any more.
    if (pick_.index.defined() && pick_.borrows_index) pick_.index = wrap(index.copy(int64, {}));
    result_ = gather_.run({wrap(operands_[0].array), wrap(index), pick_.axes, pick_.borrows_index}, gather_, caller());
    impl(result_).serial = serial_;
    gather_.source_node = {};
    {
      const std::lock_guard readers(readers_lock);
      leave_operands();
    }
    let_go();
  }
  if (!pick_.view.defined()) stop_watching();
}

Impl& Lazy::result() {
  if (!has_been_used_.load(std::memory_order_acquire)) {
    {
      const std::lock_guard lock(lock_);
      pick_.view = pick_.index = Tensor();
    }
    complete();
    has_been_used_ = true;
  }
  return static_cast<Impl&>(*Handle::referent(result_));
}

std::optional<Forecast> Lazy::forecast() {
  if (has_been_used_.load(std::memory_order_acquire)) return std::nullopt;
  const std::lock_guard lock(lock_);
  if (is_computed()) return std::nullopt;
  const Array& source = operands_[0].array;
  const Array& index = operands_[1].array;
  Forecast known{dtype_, device_, source.rank() - pick_.axes.count + 1, {}, gather_.source_node};
  if (!is_mask(index)) {
    known.shape = splice(source.shape(), pick_.axes.first, pick_.axes.count, index.shape());
    known.rank = rank_of(*known.shape);
  }
  return known;
}

std::optional<DenseRead> Lazy::take_dense() {
  if (thread_state.level != nullptr) return std::nullopt;  // what it is combined with may be a proxy
  const std::lock_guard lock(lock_);
  if (is_computed() || uses_ > 0 || gather_.source_node || thread_state.stand_ins != nullptr) return std::nullopt;
  const Array& source = operands_[0].array;
  const Array& index = operands_[1].array;
  const bool picks_elements = is_mask(index) && pick_.axes.count == source.rank();
  if (!picks_elements || !should_be_lazy(source.shape(), dtype_, device_, {})) return std::nullopt;
  const Computing computing;
  ++uses_;
  pick_.view = pick_.index = Tensor();
  if (purpose_ == Purpose::under_a_mask) return DenseRead{wrap(source), wrap(index)};

  DenseRead copies = {copy_of(source), copy_of(index)};
  stop_watching();
  purpose_ = Purpose::under_a_mask;
  operands_[0].array = impl(copies.values);
  operands_[1].array = impl(copies.mask);
  [[maybe_unused]] const bool sees_all_writes = start_watching();  // which also lists it after its operands
  assert(sees_all_writes && "nothing has a pointer to the copies");
  return copies;
}

Pick Lazy::take_pick() {
  const std::lock_guard lock(lock_);
  if (!pick_.view.defined())
    fail("this subscript's result has been used as a copy, and can no longer write back; assign to t[key] itself");
  return std::move(pick_);
}

Impl& result_of_read(Referent& read) { return static_cast<Lazy&>(read).result(); }

std::optional<Forecast> forecast_of_read(Referent& read) { return static_cast<Lazy&>(read).forecast(); }

}  // namespace inlay::core
