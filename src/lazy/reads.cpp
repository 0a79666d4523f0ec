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

Lazy::Lazy(const Array& source, Pick&& pick, Gather&& gather, Purpose purpose)
    : Referent(true),
      dtype_(source.dtype),
      device_(source.device()),
      is_worth_listing_(purpose == Purpose::under_a_mask || LiveLazies::is_large(*source.storage)),
      pick_(std::move(pick)),
      gather_(std::move(gather)),
      maker_(&thread_state),
      serial_(next_serial()),
      purpose_(purpose),
      is_of_dry_run_(is_dry_run()) {
  const Array& index = impl(pick_.index);
  if (purpose == Purpose::assignment && !is_of_dry_run_) {
    operands_.emplace_back(*this, &source);
    operands_.emplace_back(*this, &index);
  } else {
    operands_.emplace_back(*this, source, 0);
    operands_.emplace_back(*this, index, 1);
  }
}

Ref<Lazy> Lazy::read(Pick&& pick, Gather&& gather, Purpose purpose) {
  const Array& source = impl(pick.view);
  auto self = Ref<Lazy>::adopt(new Lazy(source, std::move(pick), std::move(gather), purpose));
  if (purpose == Purpose::under_a_mask) self->pick_.view = self->pick_.index = Tensor();
  const bool must_not_wait = self->is_of_dry_run_ && purpose != Purpose::assignment;
  if (must_not_wait || !self->start_watching()) {
    self->complete();
    const std::lock_guard its_lock(self->lock_);
    self->locks_.add(ReaderLocks::of_list());
    const Locked locked(self->locks_);
    LiveLazies::add(*self);  // since it can still be assigned through
  }
  return self;
}

// With its own lock and `locks_` held.
void Lazy::stop_borrowing() {
  for (Operand& operand : operands_) {
    if (operand.borrowed == nullptr) continue;
    operand.array = Array{{}, operand.borrowed->layout, operand.borrowed->dtype};  // the part that can throw
    operand.array.storage = std::exchange(operand.borrowed, nullptr)->storage;
    operand.array.storage->add_lazy_holders(1);
  }
}

// Its lock, for whatever needs its operands or drops its pick. In t[ids[mask]] = v, a read is taken for an assignment.
std::unique_lock<SpinLock> Lazy::lock_as_read() {
  std::unique_lock lock(lock_);
  if (purpose_ == Purpose::assignment && !is_over_) {
    const Locked locked(locks_);
    stop_borrowing();
  }
  return lock;
}

void Lazy::complete_read() {
  const auto lock = lock_as_read();
  if (!is_over_) {
    const Computing computing;
    std::optional<InDryRun> as_when_made;
    if (!is_of_dry_run_) as_when_made.emplace(nullptr);
    const Array& index = operands_[1].array;
    // The subscript may yet be assigned through, when nothing is watching its list any more.
    if (pick_.index.defined() && pick_.borrows_index) pick_.index = wrap(index.copy(int64, {}));
    result_ = gather_.run({wrap(operands_[0].array), wrap(index), pick_.axes, pick_.borrows_index}, gather_, caller());
    impl(result_).serial = serial_;
    gather_.source_node = {};
    is_over_ = true;
    {
      const Locked locked(locks_);
      leave_operands();
    }
    let_go();
  }
  if (!pick_.view.defined()) stop_watching();
}

Impl& Lazy::result() {
  if (!has_been_used_.load(std::memory_order_acquire)) {
    {
      const auto lock = lock_as_read();
      pick_.view = pick_.index = Tensor();
    }
    complete();
    has_been_used_ = true;
  }
  return static_cast<Impl&>(*Handle::referent(result_));
}

std::optional<Forecast> Lazy::forecast() {
  if (has_been_used_.load(std::memory_order_acquire)) return std::nullopt;
  const auto lock = lock_as_read();
  if (is_over_) return std::nullopt;
  const Array& source = operands_[0].array;
  const Array& index = operands_[1].array;
  if (source.storage->proxy() != nullptr || index.storage->proxy() != nullptr) return std::nullopt;
  Forecast known{dtype_, device_, source.rank() - pick_.axes.count + 1, {}, gather_.source_node};
  if (!is_mask(index)) {
    known.shape = splice(source.shape(), pick_.axes.first, pick_.axes.count, index.shape());
    known.rank = rank_of(*known.shape);
  }
  return known;
}

bool Lazy::is_pending_read_of(const Array& source, const Array& mask) {
  const auto lock = lock_as_read();
  if (is_over_ || !is_mask(mask) || pick_.axes.first != 0) return false;
  return operands_[0].array.is_same_as(source) && operands_[1].array.is_same_as(mask);
}

std::optional<DenseRead> Lazy::take_dense() {
  if (thread_state.level != nullptr) return std::nullopt;  // what it is combined with may be a proxy
  const auto lock = lock_as_read();
  if (is_over_ || uses_ > 0 || gather_.source_node || thread_state.stand_ins != nullptr) return std::nullopt;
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
  is_worth_listing_ = true;
  operands_[0].array = impl(copies.values);
  operands_[1].array = impl(copies.mask);
  [[maybe_unused]] const bool sees_all_writes = start_watching();  // which also lists it after its operands
  assert(sees_all_writes && "nothing has a pointer to the copies");
  return copies;
}

Pick Lazy::take_pick() {
  const bool has_another_handle = is_shared();
  const auto lock = has_another_handle ? lock_as_read() : std::unique_lock(lock_);
  if (!pick_.view.defined())
    fail("this subscript's result has been used as a copy, and can no longer write back; assign to t[key] itself");
  if (!has_another_handle) {
    is_over_ = true;
    stop_watching();
    set_may_be_found(false);
  }
  return std::move(pick_);
}

Impl& result_of_read(Referent& read) { return static_cast<Lazy&>(read).result(); }

std::optional<Forecast> forecast_of_read(Referent& read) { return static_cast<Lazy&>(read).forecast(); }

}  // namespace inlay::core
