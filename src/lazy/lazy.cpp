// Making a Lazy, and completing an elementwise one.
#include "lazy/lazy.h"

#include <mutex>

#include "kernels/functors.h"
#include "lazy/formula.h"
#include "lazy/live.h"

namespace inlay::core {

namespace {

// In which a step takes a number.
DType operand_dtype(const kernels::Step& step, size_t operand) {
  if (step.kind == kernels::Step::Kind::cast) return step.dtype;
  if (!kernels::facts_of(step.op).takes_mask) return step.compute;
  return operand == 0 ? bool_ : step.dtype;
}

// The count decides when memory is freed or reused. On a few elements that matters less than the time of counting.
bool is_counted(Lazy::Purpose purpose, const Storage& storage) {
  return purpose != Lazy::Purpose::assignment || storage.bytes() > 1024;
}

}  // namespace

void Lazy::Operand::hold(const Array& given) {
  array = given;
  if (is_counted(lazy_.purpose_, *array.storage)) array.storage->add_lazy_holders(1);
}

void Lazy::Operand::let_go() noexcept {
  if (!array.storage) return;
  unwatch();
  if (is_counted(lazy_.purpose_, *array.storage)) array.storage->add_lazy_holders(-1);
  array.storage = {};
}

Lazy::Lazy(Storage* storage, DType dtype, Device device)
    : Referent(storage == nullptr), storage_(storage), dtype_(dtype), device_(device) {}

Lazy::~Lazy() { LiveLazies::remove(*this); }

Array Lazy::elementwise(const kernels::Step& step, std::span<const Input> inputs, const Shape& shape, Device device) {
  Array array{Storage::reserve(device, checked_numel(shape, step.dtype) * element_size(step.dtype)),
              Layout::row_major(shape), step.dtype};
  auto made = Ref<Lazy>::adopt(new Lazy(array.storage.get(), step.dtype, device));
  Lazy& self = *made;
  self.step_ = step;
  self.step_.arity = inputs.size();
  self.shape_ = shape;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Impl* given = inputs[k].tensor;
    if (given == nullptr) {
      self.numbers_[k].store(*inputs[k].number, operand_dtype(step, k));
      continue;
    }
    given->storage->require_elements();
    if (Lazy* earlier = given->storage->lazy()) {
      // The steps of an operand that is broadcast would be repeated, and a view has them in another order.
      const bool lines_up = earlier->is_all_of(*given) && given->shape() == shape && given->device() == device;
      if (lines_up && earlier->depth_ < most_depth) {
        self.depth_ = std::max<int>(self.depth_, earlier->depth_ + 1);
      } else {
        earlier->complete();
      }
    }
    if (serves_any_device(*given)) {
      self.numbers_[k] = constant_of(*given, operand_dtype(step, k));
    } else {
      self.operands_[k].hold(*given);
    }
  }
  array.storage->set_lazy(*made.leak());
  if (!self.start_watching()) self.complete();
  return array;
}

bool Lazy::is_all_of(const Array& array) const {
  return array.dtype == dtype_ && array.shape() == shape_ && array.layout.offset == 0 && array.layout.is_row_major();
}

// False if an operand can be written unseen.
bool Lazy::start_watching() {
  const std::lock_guard lock(lock_);  // once one is watched, another thread may come to complete it
  for (Operand& operand : operands_) {
    if (!operand) continue;
    Storage& watched = *operand.array.storage;
    if (purpose_ == Purpose::assignment) {
      operand.watch_regardless(watched, operand.array.bytes());
    } else if (!operand.watch(watched, operand.array.bytes())) {
      return false;
    }
  }
  const bool is_worth_listing = !is_read() || LiveLazies::is_large(*operands_[0].array.storage);
  if (is_worth_listing) LiveLazies::add(*this);
  return true;
}

// One that has no name is better computed within those that use it, which then let go of it. The barrier holds it too.
void Lazy::before_write() {
  if (!is_read() && storage_->holders() == storage_->lazy_holders() + 1) {
    ++barriers_;
    const auto leave = [](Lazy* lazy) { --lazy->barriers_; };
    const std::unique_ptr<Lazy, decltype(leave)> at_exit(this);
    storage_->prepare_write({0, storage_->bytes()});
    const std::lock_guard lock(lock_);
    if (storage_->holders() == 1) end_elementwise();
  }
  complete();
}

void Lazy::complete() {
  if (!is_read() && !storage_->is_lazy()) return;
  LiveLazies::before_memory_grows();
  const OutsideScope outside;
  if (is_read()) {
    complete_read();
  } else {
    complete_elementwise();
  }
}

void Lazy::complete_elementwise() {
  const Scope scope(site_.op, caller(), untraced);
  const Array whole{storage_, Layout::row_major(shape_), dtype_};
  Formula formula(whole);
  if (!storage_->is_lazy()) return;  // another thread has done it
  if (storage_->data_ == nullptr) storage_->take_memory();
  const kernels::View out{storage_->data_, dtype_, whole.rank(), shape_.begin(), whole.layout.strides.begin()};
  formula.store(out, formula.last());
  formula.end_root();
}

// With the lock held, once it has been computed or nothing can want it.
void Lazy::end_elementwise() noexcept {
  LiveLazies::remove(*this);
  let_go();
  storage_->is_lazy_.store(false, std::memory_order_release);
}

void Lazy::let_go() noexcept {
  for (Operand& operand : operands_) operand.let_go();
}

void complete(Lazy& lazy) { lazy.complete(); }
void destroy(Lazy& lazy) noexcept { lazy.release(); }

}  // namespace inlay::core
