// Copies and casts. The engine fits a gradient to its input's shape, dtype and device, so the rules pass it straight
// on.
#include "ops/movement/copy.h"

#include "autograd/record.h"

namespace inlay {

using namespace core;

namespace {

Tensor copy_of(const Tensor& t, DType dtype, Device device) {
  Tensor out = wrap(impl(t).copy(dtype, device));
  if (Record record{out, {t}}) record([](Backward& b) { b.give(0, b.grad()); });
  return out;
}

}  // namespace

void core::overwrite(const Tensor& target, Input value) {
  const Impl& self = impl(target);
  if (!broadcasts_to(value.shape(), self.shape()))
    fail("the value's shape, {}, does not broadcast to the target's, {}", value.shape(), self.shape());
  Write write(target, {value});
  Source source(value, self.device(), self.dtype, Source::Cast::in_kernel);
  source.protect_unless_same_as(self);
  if (write.is_recorded()) write.record([](Backward& b) { b.give(1, b.grad()); });
  write.run([&](const kernels::View& out) { self.backend().movement().copy(out, source); });
}

Tensor Tensor::to(DType dtype, Caller caller) const {
  const Scope scope("to", caller);
  return dtype == this->dtype() ? *this : copy_of(*this, dtype, device());
}

Tensor Tensor::to(Device device, Caller caller) const {
  const Scope scope("to", caller);
  return device == this->device() ? *this : copy_of(*this, dtype(), device);
}

Tensor Tensor::clone(Caller caller) const {
  const Scope scope("clone", caller);
  return copy_of(*this, dtype(), device());
}

Tensor Tensor::contiguous(Caller caller) const {
  const Scope scope("contiguous", caller);
  return is_contiguous() ? *this : copy_of(*this, dtype(), device());
}

Tensor Tensor::copy_(const Tensor& source, Caller caller) const {
  const Scope scope("copy_", caller);
  overwrite(*this, source);
  return *this;
}

Tensor Tensor::fill_(const Operand& value) const {
  const Scope scope("fill_", value.caller());
  require_device(value, device());
  overwrite(*this, value);
  return *this;
}

Tensor Tensor::zero_(Caller caller) const {
  const Scope scope("zero_", caller);
  overwrite(*this, Scalar(0));
  return *this;
}

}  // namespace inlay
