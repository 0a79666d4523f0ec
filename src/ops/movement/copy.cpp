// Copies and casts. The engine fits a gradient to its input's shape, dtype and device, so the rules pass it straight
// on.
#include "ops/movement/copy.h"

#include "autograd/record.h"
#include "ops/declarations.h"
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
  if (has_proxy(target, value)) {
    if (value.tensor != nullptr) target.copy_(handle_of(*value.tensor));
    if (value.number != nullptr) target.fill_(*value.number);
    return;
  }
  Write write(target, {value});
  // Python ends t[key] += v by assigning that view to itself.
  const bool has_same_base =
      value.tensor != nullptr && self.history.base && self.history.base.get() == value.tensor->history.base.get();
  if (has_same_base && self.is_same_as(*value.tensor)) return;
  if (write.is_recorded()) write.record([](Backward& b) { b.give(1, b.grad()); });
  if (const FusedWrite fused{value}; fused.saves_a_pass(self)) {
    fused.run(write, self);
    return;
  }
  Source source(value, self.device(), self.dtype, Source::Cast::in_kernel);
  source.protect_unless_same_as(self);
  write.run([&](const kernels::View& out) { self.backend().movement().copy(out, source); });
}

Tensor core::op_to(const Tensor& x, DType dtype) {
  if (dtype == x.dtype()) return x;
  if (is_storage_only(dtype)) return copy_of(x, dtype, x.device());
  const std::optional<DenseRead> dense = take_dense(x);
  return dense ? lazy_read(cast(dense->values, dtype), dense->mask) : as_copy_of(x, cast(x, dtype));
}

Tensor core::op_to(const Tensor& x, Device device) {
  return actual_device(device) == x.device() ? x : copy_of(x, x.dtype(), device);
}

Tensor core::op_clone(const Tensor& x) { return copy_of(x, x.dtype(), x.device()); }

Tensor core::op_contiguous(const Tensor& x) { return x.is_contiguous() ? x : copy_of(x, x.dtype(), x.device()); }

Tensor core::op_copy_(const Tensor& x, const Tensor& source) {
  overwrite(x, source);
  return x;
}

Tensor core::op_fill_(const Tensor& x, const Operand& value) {
  require_device(value, x.device());
  overwrite(x, value);
  return x;
}

}  // namespace inlay
