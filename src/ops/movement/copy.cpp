// Copies and casts. The engine fits a gradient to its input's shape, dtype and device, so the rules pass it straight
// on.
#include "ops/movement/copy.h"

#include "autograd/record.h"
#include "ops/elementwise/map.h"
#include "ops/fused/steps.h"
#include "ops/fused/under_mask.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;

namespace {

Tensor as_copy_of(const Tensor& t, Tensor out) {
  if (Record record{out, {t}}) record([](Backward& b) { b.give(0, b.grad()); });
  return out;
}

// A copy is made to be written or kept, so it is not lazy.
Tensor copy_of(const Tensor& t, DType dtype, Device device) { return as_copy_of(t, wrap(impl(t).copy(dtype, device))); }

}  // namespace

void core::overwrite(const Tensor& target, Input value) {
  Impl& self = impl(target);
  if (value.tensor != nullptr && !broadcasts_to(value.shape(), self.shape()))
    fail("the value's shape, {}, does not broadcast to the target's, {}", value.shape(), self.shape());
  Write write(target, {value});
  if (write.is_recorded()) write.record([](Backward& b) { b.give(1, b.grad()); });
  if (const FusedWrite fused{value}; fused.saves_a_pass(self)) {
    fused.run(write, self);
    return;
  }
  Source source(value, self.device(), self.dtype, Source::Cast::in_kernel);
  source.protect_unless_same_as(self);
  write.run([&](const kernels::View& out) { self.backend().movement().copy(out, source); });
}

Tensor Tensor::to(DType dtype, Caller caller) const {
  const Scope scope("to", caller);
  if (dtype == this->dtype()) return *this;
  if (is_storage_only(dtype)) return copy_of(*this, dtype, device());
  return elementwise(*this, [dtype](const Tensor& x) { return as_copy_of(x, cast(x, dtype)); });
}

Tensor Tensor::to(Device device, Caller caller) const {
  const Scope scope("to", caller);
  return actual_device(device) == this->device() ? *this : copy_of(*this, dtype(), device);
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
