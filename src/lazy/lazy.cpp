// Making a Lazy, watching its operands, and completing an elementwise one.
#include "lazy/lazy.h"

#include <mutex>

#include "kernels/functors.h"
#include "lazy/formula.h"
#include "lazy/live.h"

namespace inlay::core {

namespace {

// In which a step takes a number.
DType operand_dtype(const kernels::Step& step, int place) {
  if (step.kind == kernels::Step::Kind::cast) return step.dtype;
  if (!kernels::facts_of(step.op).takes_mask) return step.compute;
  return place == 0 ? bool_ : step.dtype;
}

}  // namespace

Lazy::Lazy(Storage& storage, const kernels::Step& step, const Shape& shape)
    : Referent(false), dtype_(step.dtype), device_(storage.device()), storage_(&storage), step_(step), shape_(shape) {}

// A storage that owns a new Lazy, which has no operands yet.
Ref<Storage> Lazy::reserve(const kernels::Step& step, const Shape& shape, Device device) {
  Ref<Storage> storage = Storage::reserve(device, product(shape) * element_size(step.dtype));
  storage->set_lazy(*new Lazy(*storage, step, shape));
  return storage;
}

Tensor Lazy::elementwise(const kernels::Step& step, std::span<const Input> inputs, const Shape& shape, Device device) {
  Ref<Storage> storage = reserve(step, shape, device);
  Lazy& self = *storage->lazy_;
  for (int place = 0; place < step.arity; ++place) {
    const Impl* given = inputs[place].tensor;
    if (given == nullptr) {
      self.numbers_.emplace_back(place).value.store(*inputs[place].number, operand_dtype(step, place));
    } else if (serves_any_device(*given)) {
      self.numbers_.emplace_back(place).value = constant_of(*given, operand_dtype(step, place));
    } else {
      given->storage->require_elements();
      if (given->is_lazy()) self.take_lazy_operand(*given);
      self.operands_.emplace_back(self, *given, place);
    }
  }
  return self.publish(std::move(storage));
}

// It costs nothing until it is used, and later writes to the array do not reach it.
Tensor Lazy::copy_of(const Array& array) {
  array.storage->require_elements();
  const kernels::Step step = {.kind = kernels::Step::Kind::cast, .dtype = array.dtype, .arity = 1};
  Ref<Storage> storage = reserve(step, array.shape(), array.device());
  Lazy& self = *storage->lazy_;
  if (array.is_lazy()) self.take_lazy_operand(array);
  self.operands_.emplace_back(self, array, 0);
  return self.publish(std::move(storage));
}

// So an operand that is still lazy always lines up, and a Formula need check only its own inputs.
void Lazy::take_lazy_operand(const Array& given) {
  Lazy& earlier = *given.storage->lazy_;
  if (earlier.lines_up(given, shape_, device_) && earlier.depth_ < most_depth) {
    depth_ = std::max<int>(depth_, earlier.depth_ + 1);
  } else {
    earlier.complete();
  }
}

// The steps of an operand that is broadcast would be repeated, and a view has them in another order.
bool Lazy::lines_up(const Array& array, const Shape& shape, Device device) const {
  const Layout& layout = array.layout;
  const bool is_all_of_it =
      array.dtype == dtype_ && layout.shape == shape_ && layout.offset == 0 && layout.is_row_major();
  return is_all_of_it && shape == shape_ && device == device_;
}

Tensor Lazy::publish(Ref<Storage> storage) {
  if (!start_watching()) complete();
  return Handle::wrap(make_ref<Impl>(std::move(storage), shape_, dtype_));
}

// False if an operand can be written unseen. From here on, another thread may come to complete it.
bool Lazy::start_watching() {
  if (is_worth_listing_) locks_.add(ReaderLocks::of_list());
  for (const Operand& operand : operands_) locks_.add(operand.given().storage->lock());
  const Locked locked(locks_);
  is_watching_ = true;
  bool sees_all_writes = true;
  for (Operand& operand : operands_) {
    const Array& array = operand.given();
    Storage& watched = *array.storage;
    const Interval bytes = array.bytes();
    if (operand.array.storage) watched.add_lazy_holders(1);
    operand.join(watched, bytes);
    if (watched.is_exposed() && !bytes.empty()) sees_all_writes = false;
  }
  if (!sees_all_writes && purpose_ != Purpose::assignment) return false;
  if (is_worth_listing_) LiveLazies::add(*this);
  return true;
}

// With its lock held, or its last holder gone.
void Lazy::stop_watching() noexcept {
  if (!is_watching_ && !is_listed_) return;
  const Locked locked(locks_);
  leave_all();
}

// This and the next need `locks_`.
void Lazy::leave_operands() noexcept {
  if (!std::exchange(is_watching_, false)) return;
  for (Operand& operand : operands_) {
    operand.leave();
    if (operand.array.storage) operand.array.storage->add_lazy_holders(-1);
  }
}

void Lazy::leave_all() noexcept {
  leave_operands();
  LiveLazies::remove(*this);
}

// Once it has stopped watching.
void Lazy::let_go() noexcept {
  for (Operand& operand : operands_) operand.array.storage = {};
}

// With its lock held, once it has stopped watching because it has been computed or nothing can want it.
void Lazy::end_elementwise() noexcept {
  let_go();
  storage_->set_may_be_found(false);
  storage_->is_lazy_.store(false, std::memory_order_release);
}

// One that has no name is better computed within those that use it, which then let go of it. The barrier holds it too.
void Lazy::before_write() {
  if (!is_read() && storage_->holders() == storage_->lazy_holders() + 1) {
    ++barriers_;
    const auto leave = [](Lazy* lazy) { --lazy->barriers_; };
    const std::unique_ptr<Lazy, decltype(leave)> at_exit(this);
    storage_->prepare_write({0, storage_->bytes()});
    const std::lock_guard lock(lock_);
    if (storage_->holders() == 1) {
      stop_watching();
      end_elementwise();
    }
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

void complete(Lazy& lazy) { lazy.complete(); }
void destroy(Lazy& lazy) noexcept { delete &lazy; }

}  // namespace inlay::core
