#include "tensor/pending.h"

#include <algorithm>

#include "kernels/functors.h"

namespace inlay::core {
namespace {

constinit std::atomic<uint64_t> births = 0;

bool is_cheap_to_repeat(const Formula& formula, DType dtype, int64_t numel) {
  constexpr int most_steps = 8;
  int steps = 0;
  for (const kernels::Step& step : formula.steps()) {
    if (step.kind == kernels::Step::Kind::map && kernels::facts_of(step.op).is_costly) return false;
    if (step.is_computed()) ++steps;
  }
  int64_t bytes_read = 0;
  for (const Array& array : formula.arrays()) {
    const Interval span = array.bytes();
    bytes_read += std::min(span.end - span.begin, array.numel() * element_size(array.dtype));
  }
  // Keeping it costs a write and two reads.
  return steps <= most_steps && bytes_read <= 3 * numel * element_size(dtype);
}

}  // namespace

bool WatchedFormula::start_watching(Unfinished& work) {
  for (const Array& array : formula_.arrays()) {
    Watch& watch = watches_[watching_].emplace(work);
    if (!watch.watch(*array.storage, array.bytes())) return false;
    if (when_alone_ == WhenAlone::finish) array.storage->add_formula_holders(1);
    ++watching_;
  }
  return true;
}

void WatchedFormula::let_go() noexcept {
  for (size_t k = 0; k < watching_; ++k) {
    watches_[k]->unwatch();  // NOLINT(bugprone-unchecked-optional-access): start_watching made it
    if (when_alone_ == WhenAlone::finish) formula_.arrays()[k].storage->add_formula_holders(-1);
  }
  watching_ = 0;
  formula_ = {};
}

Array Pending::put_off(Formula formula, Formula::Value value, const Shape& shape, Device device) {
  const DType dtype = formula.dtype_of(value);
  Array array{Storage::reserve(device, checked_numel(shape, dtype) * element_size(dtype)), Layout::row_major(shape),
              dtype};
  auto made = std::make_unique<Pending>(*array.storage, std::move(formula), value, shape);
  Pending& pending = *made;
  array.storage->set_pending(std::move(made));

  const std::lock_guard lock(pending.mutex_);
  if (pending.formula_.start_watching(pending)) {
    pending.enlist();
  } else {
    pending.complete();
  }
  return array;
}

// Its last step gives the array's elements. Nothing for a view of a pending result.
std::optional<Formula> Pending::formula_of(const Array& array) {
  Formula formula;
  Pending* pending = array.storage->pending();
  if (pending == nullptr) {
    formula.read(array);
    return formula;
  }
  const std::lock_guard lock(pending->mutex_);
  if (!array.is_pending() || !pending->is_all_of(array)) return std::nullopt;
  formula.include(*pending->formula_, pending->value_);
  return formula;
}

// A result that was still pending after the other was looked at shows that no array of theirs has changed in between.
bool Pending::are_the_same(const Array& a, const Array& b) {
  if (a.shape() != b.shape()) return false;
  const bool was_pending = a.is_pending();
  const std::optional<Formula> first = formula_of(a);
  const std::optional<Formula> second = formula_of(b);
  return first && second && *first == *second && a.is_pending() == was_pending;
}

Pending::Pending(Storage& storage, Formula formula, Formula::Value value, const Shape& shape)
    : Unfinished(storage),
      storage_(storage),
      formula_(std::move(formula), WatchedFormula::WhenAlone::finish),
      value_(value),
      shape_(shape),
      dtype_(formula_->dtype_of(value)),
      birth_(births.fetch_add(1, std::memory_order_relaxed)),
      step_count_(formula_->steps().size()),
      array_count_(formula_->arrays().size()),
      is_cheap_(is_cheap_to_repeat(*formula_, dtype_, product(shape))) {}

void Pending::finish() {
  const std::lock_guard lock(mutex_);
  if (storage_.is_pending()) complete();
}

// With the mutex held. If it throws, the result is still pending.
void Pending::complete() {
  const OutsideScope outside;
  const Scope scope(site_.op, {{}, site_.file, site_.line}, untraced);
  if (storage_.data_ == nullptr) storage_.take_memory();
  const Layout layout = Layout::row_major(shape_);
  const kernels::View out{storage_.data_, dtype_, layout.rank(), layout.shape.begin(), layout.strides.begin()};
  formula_->run_into(out, storage_.device(), value_);
  storage_.is_pending_.store(false, std::memory_order_release);
  formula_.let_go();
  delist();
}

bool Pending::can_run_while_writing(const Array& target) {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(formula_->arrays(), [&](const Array& array) {
    return !array.may_overlap(target) || (array.is_same_as(target) && array.shape() == target.shape());
  });
}

bool Pending::is_all_of(const Array& array) const {
  return array.dtype == dtype_ && array.shape() == shape_ && array.layout.offset == 0 && array.layout.is_row_major();
}

// Compositions and gradient rules use their values several times, and those uses often end up in one formula.
bool Pending::grant_use() {
  const bool is_part_of_another_op = thread_state.inner_op != thread_state.site.op;
  const int allowed = is_cheap_ && is_part_of_another_op ? most_uses : 1;
  return uses_.fetch_add(1, std::memory_order_relaxed) < allowed;
}

}  // namespace inlay::core
