// The side of Lazy that serves advanced subscripts.
#include <mutex>

#include "lazy/lazy.h"
#include "lazy/live.h"
#include "lazy/threshold.h"
#include "tensor/dry_run.h"

namespace inlay::core {
namespace {

bool is_mask(const Array& index) { return index.dtype == bool_; }

// It costs nothing until it is used, and later writes to the array do not reach it.
Array lazy_copy(const Array& array) {
  const Tensor given = wrap(array);
  const kernels::Step step = {.kind = kernels::Step::Kind::cast, .dtype = array.dtype};
  return Lazy::elementwise(step, std::array{Input(given)}, array.shape(), array.device());
}

}  // namespace

Ref<Lazy> Lazy::read(Pick&& pick, Gather&& gather, Purpose purpose) {
  const Impl& source = impl(pick.view);
  auto self = Ref<Lazy>::adopt(new Lazy(nullptr, source.dtype, source.device()));
  self->purpose_ = purpose;
  self->operands_[0].hold(source);
  self->operands_[1].hold(impl(pick.index));
  self->gather_ = std::move(gather);
  self->serial_ = next_serial();
  self->is_of_dry_run_ = is_dry_run();
  self->pick_ = std::move(pick);
  if (purpose == Purpose::under_a_mask) self->pick_.view = self->pick_.index = Tensor();
  const bool must_not_wait = self->is_of_dry_run_ && purpose != Purpose::assignment;
  if (must_not_wait || !self->start_watching()) {
    self->complete();
    LiveLazies::add(*self);  // since it can still be assigned through
  }
  return self;
}

void Lazy::complete_read() {
  const std::lock_guard lock(lock_);
  if (operands_[0]) {
    const Computing computing;
    std::optional<InDryRun> as_when_made;
    if (!is_of_dry_run_) as_when_made.emplace(nullptr);
    const Array& index = operands_[1].array;
    // The subscript may yet be assigned through, when nothing is watching its list any more.
    if (pick_.index.defined() && pick_.borrows_index) pick_.index = wrap(index.copy(int64, {}));
    result_ = gather_.run({wrap(operands_[0].array), wrap(index), pick_.axes, pick_.borrows_index}, gather_, caller());
    impl(result_).serial = serial_;
    gather_.source_node = {};
    let_go();
  }
  if (!pick_.view.defined()) LiveLazies::remove(*this);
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
  if (!operands_[0]) return std::nullopt;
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

std::optional<DenseRead> Lazy::take_dense() {
  if (thread_state.level != nullptr) return std::nullopt;  // what it is combined with may be a proxy
  const std::lock_guard lock(lock_);
  if (!operands_[0] || uses_ > 0 || gather_.source_node || thread_state.stand_ins != nullptr) return std::nullopt;
  const Array& source = operands_[0].array;
  const Array& index = operands_[1].array;
  const bool picks_elements = is_mask(index) && pick_.axes.count == source.rank();
  if (!picks_elements || !should_be_lazy(source.shape(), dtype_, device_, {})) return std::nullopt;
  const Computing computing;
  ++uses_;
  pick_.view = pick_.index = Tensor();
  if (purpose_ != Purpose::under_a_mask) {
    const Array copies[] = {lazy_copy(source), lazy_copy(index)};
    let_go();
    purpose_ = Purpose::under_a_mask;
    for (size_t k = 0; k < std::size(copies); ++k) {
      operands_[k].hold(copies[k]);
      operands_[k].watch_regardless(*copies[k].storage, copies[k].bytes());
    }
    LiveLazies::remove(*this);
    LiveLazies::add(*this);  // after its operands
  }
  return DenseRead{wrap(source), wrap(index)};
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
