// The handle's lifetime, its properties and its elements.
#include <new>

#include "tensor/backends.h"
#include "tensor/dry_run.h"
#include "tensor/proxy.h"

namespace inlay {

using namespace core;

Impl& core::resolve_or_fail(Referent* referent) {
  if (referent == nullptr)
    fail("the tensor is undefined: it was never assigned, was moved from, or is a gradient that has not arrived");
  Impl& t = referent->is_a_read ? result_of_read(*referent) : static_cast<Impl&>(*referent);
  return thread_state.stand_ins != nullptr ? thread_state.stand_ins->stand_in(t) : t;
}

uint64_t core::first_serial_of_thread() {
  static constinit std::atomic<uint64_t> threads = 0;
  return ++threads << serial_bits_for_tensors;
}

bool core::is_alone(const Impl& t) {
  int32_t holders = 0;
  for (const Impl* link = &t; link != nullptr; link = link->history.base.get(), ++holders) {
    if (link->is_shared()) return false;
  }
  return t.storage->holders() == holders && !t.storage->is_exposed();
}

namespace {

const Impl& queried(const Tensor& t, const char* property, Caller caller) {
  if (t.defined() && thread_state.stand_ins == nullptr) return impl(t);
  if (t.defined() && is_dry_run() && !is_inside_an_op())
    thread_state.dry_run->note_query(impl(t), property, {}, caller);
  const Scope scope(property, caller, untraced);
  return impl(t);
}

// For a property that depends on every size, which a ragged read does not have until it is settled.
const Impl& measured(const Tensor& t, const char* property, Caller caller) {
  if (has_proxy(t)) {
    const Scope scope(property, caller, untraced);
    settle(t);
  }
  return queried(t, property, caller);
}

void require_values(const Array& array) {
  if (!is_meta(array.device())) return;
  if (is_dry_run()) thread_state.dry_run->note_need_of_values();
  fail("a meta tensor has no values");
}

// For a pointer to elements of `dtype`, or to void.
const Impl& pointed_into(const Tensor& t, std::optional<DType> dtype) {
  const Impl& self = impl(t);
  require_values(self);
  if (dtype && *dtype != self.dtype) fail("the pointer's type is for {}, but the tensor is {}", *dtype, self.dtype);
  return self;
}

// A leaf's gradient does not depend on how it got its values, so a write to one makes nothing wrong.
bool is_computed_with_a_graph(Impl& t) {
  return t.history.base ? is_computed_with_a_graph(*t.history.base) : !handle_of(t).is_leaf();
}

// Casts on the host, so that the least crosses from a GPU.
void read_into(void* to, DType dtype, const Array& array) {
  if (!is_host(array.device())) {
    read_into(to, dtype, array.compact_copy(array.dtype, {}));
    return;
  }
  const Layout layout = Layout::row_major(array.shape());
  const DType written = dtype == bool_ && array.dtype == bool_ ? uint8 : dtype;  // see Note [Bool bytes]
  const kernels::View out{static_cast<std::byte*>(to), written, layout.rank(), layout.shape.begin(),
                          layout.strides.begin()};
  array.backend().movement().copy(out, array.view());
}

}  // namespace

TensorRef::TensorRef() : tensor_(&detail::defaults<Tensor>()) {}

Tensor::Tensor(const Tensor& other) noexcept : referent_(other.referent_) {
  if (referent_ != nullptr) referent_->retain();
}

void Tensor::release() noexcept { referent_->release(); }

Shape Tensor::shape(Caller caller) const {
  if (const auto forecast = forecast_of(*this); forecast && forecast->shape) return *forecast->shape;
  return measured(*this, "shape", caller).shape();
}

int64_t Tensor::numel(Caller caller) const {
  if (const auto forecast = forecast_of(*this); forecast && forecast->shape) return product(*forecast->shape);
  return measured(*this, "numel", caller).numel();
}

int64_t Tensor::dim(Caller caller) const {
  if (const auto forecast = forecast_of(*this)) return forecast->rank;
  return queried(*this, "dim", caller).rank();
}

DType Tensor::dtype(Caller caller) const {
  if (const auto forecast = forecast_of(*this)) return forecast->dtype;
  return queried(*this, "dtype", caller).dtype;
}

Device Tensor::device(Caller caller) const {
  if (const auto forecast = forecast_of(*this)) return forecast->device;
  return queried(*this, "device", caller).device();
}

Shape Tensor::strides(Caller caller) const { return queried(*this, "strides", caller).layout.strides; }

bool Tensor::is_contiguous(Caller caller) const {
  return queried(*this, "is_contiguous", caller).layout.is_row_major();
}

int64_t Tensor::size(int64_t axis, Caller caller) const {
  const Scope scope("size", caller, untraced);
  const Proxy* proxy = is_transforming() ? proxy_of(*this) : nullptr;
  const bool is_known = proxy != nullptr && wrap_axis(axis, impl(*this).rank()) != proxy->ragged_axis;
  const Shape sizes = is_known ? impl(*this).shape() : shape();
  if (sizes.empty()) fail<IndexError>("a 0-d tensor has no axis {}", axis);
  const int along = wrap_axis(axis, rank_of(sizes));
  if (is_dry_run() && scope.is_outermost()) thread_state.dry_run->note_query(impl(*this), "size", along, caller);
  return sizes[along];
}

void Tensor::read_item(void* to, DType dtype, Caller caller) const {
  const Scope scope("item", caller, untraced);
  if (has_proxy(*this)) return readable(*this).read_item(to, dtype, caller);
  const Impl& self = impl(*this);
  require_values(self);
  if (self.numel() != 1) fail("needs one element, but the shape is {}; use to_vector", self.shape());
  read_into(to, dtype, self);
}

void Tensor::read_all(const std::function<void*(size_t)>& make_room, DType dtype, Caller caller) const {
  const Scope scope("to_vector", caller, untraced);
  if (has_proxy(*this)) return readable(*this).read_all(make_room, dtype, caller);
  const Impl& self = impl(*this);
  require_values(self);
  const int64_t count = checked_numel(self.shape(), dtype);
  void* to = nullptr;
  try {
    to = make_room(count);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemoryError>("out of memory on cpu: wanted {} bytes", count * element_size(dtype));
  }
  read_into(to, dtype, self);
}

void* Tensor::expose(std::optional<DType> dtype, bool writable, Caller caller) const {
  const Scope scope("data", caller, untraced);
  const Impl& self = pointed_into(*this, dtype);
  if (writable) {
    if (self.storage->is_read_only()) fail("the tensor's memory was lent read-only; ask for data<const T>()");
    self.storage->note_write();
    self.storage->expose();
  }
  return self.view().data;
}

Tensor::Loan::Loan(const Tensor& lender, std::optional<DType> dtype, Caller caller) {
  const Scope scope("with_data", caller, untraced);
  const Impl& self = pointed_into(lender, dtype);
  require_writable(self);
  if (thread_state.grad && is_computed_with_a_graph(impl(lender)))
    fail("autograd could not follow the write, and the tensor has a graph; use a CustomFunction, or its detach()");
  pointer_ = self.view().data;
  self.storage->note_write();
  self.storage->expose();
  storage_ = Ref(self.storage).leak();
}

Tensor::Loan::~Loan() {
  storage_->end_exposure();
  storage_->release();
}

}  // namespace inlay
