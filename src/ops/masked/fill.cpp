#include "ops/masked/fill.h"

#include <array>
#include <cassert>

#include "autograd/record.h"
#include "lazy/unfused.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/unsigned.h"
#include "ops/for_proxies.h"
#include "ops/fused/steps.h"

namespace inlay {

using namespace core;
using kernels::View;

namespace {

// target = mask ? op(target, number) : target.
void run_update(Op op, const Array& target, const View& mask, const View& number) {
  kernels::Backend& backend = target.backend();
  if (!is_storage_only(target.dtype) && backend.masked().update(op, target.view(), mask, number)) return;
  const Array updated = Array::allocate(target.shape(), target.dtype, target.device());
  backend.elementwise().map(op, number.dtype, updated.view(), std::array{target.view(), number});
  run_fill(backend, target.view(), target.view(), mask, updated.view());
}

// Both gradients of a fill by one element, in one pass. False if the back end declines.
bool give_in_one_pass(Backward& b, const Tensor& mask) {
  const Impl& g = impl(b.grad());
  const Tensor total = allocate(b.shape_of(1), b.dtype_of(1), g.device());
  const OptionalOutput rest(b.wants(0) ? b.room_for_grad() : Tensor());
  if (!g.backend().masked().fill_grad(rest.view(), view_of(total), g.view(), MaskSource(mask, g.device())))
    return false;
  b.give(0, rest.tensor());
  b.give(1, total);
  return true;
}

// Input 0 shows where the mask is clear, and input 1 where it is set.
struct FillRule {
  void operator()(Backward& b) const {
    const Tensor set = mask.get();
    const bool wants_one_total = b.wants(1) && product(b.shape_of(1)) == 1 && !is_storage_only(b.grad().dtype());
    if (wants_one_total && Backward::first_order() && give_in_one_pass(b, set)) return;
    const Tensor& g = b.grad();
    if (b.wants(1)) b.give(1, where(set, g, 0));
    const bool works_in_place = b.owns_grad() && !is_lazy(g);
    if (b.wants(0)) b.give(0, works_in_place ? g.masked_fill_(set, 0) : g.masked_fill(set, 0));
  }

  Saved mask;
};

Tensor blend_now(Input mask, Input where_clear, Input where_set, DType dtype, const Shape& shape, Device device) {
  const MaskSource set(mask, device);
  const Source in(where_clear, device, dtype);
  const Source value(where_set, device, dtype);
  Tensor out = allocate(shape, dtype, device);
  run_fill(impl(out).backend(), view_of(out), in, set, value);
  return out;
}

Tensor blend(const Tensor& mask, Input where_clear, Input where_set, DType dtype) {
  const Input set(mask);
  const Device device = common_device({where_clear, set, where_set});
  require_mask(set, device);
  const Shape shape = broadcast_shapes(broadcast_shapes(where_clear.shape(), where_set.shape()), set.shape());
  const Inputs operands = {set, where_set, where_clear};
  Tensor out = should_be_lazy(shape, dtype, device, operands)
                   ? lazy_map(op_of<op::Select>, operands, computed(dtype), dtype, shape, device)
                   : blend_now(set, where_clear, where_set, dtype, shape, device);
  if (Record record{out, {where_clear, where_set}}) record(FillRule{record.save(mask)});
  return out;
}

void update_where(Op op, const Tensor& target, const Tensor& mask, const Scalar& number);

bool is_zero_factor(bool divides, const Scalar& factor) { return !divides && factor.real() == 0 && factor.imag() == 0; }

// What a product or a quotient under a mask does to a gradient or a tangent.
void scale_where(bool divides, const Tensor& derivative, const Tensor& mask, const Scalar& factor) {
  if (is_zero_factor(divides, factor)) {
    derivative.masked_fill_(mask, 0);
  } else {
    update_where(divides ? op_of<op::AbsorbingDiv> : op_of<op::AbsorbingMul>, derivative, mask, factor);
  }
}

// Of target = mask ? op(target, factor) : target, for a product or a quotient.
struct ScalingRule {
  void operator()(Backward& b) const {
    const Tensor g = b.writable_grad();
    scale_where(divides, g, mask.get(), factor);
    b.give(0, g);
  }

  bool divides;
  Scalar factor;
  Saved mask;
};

void update_where(Op op, const Tensor& target, const Tensor& mask, const Scalar& number) {
  const bool adds = op == op_of<op::Add> || op == op_of<op::Sub>;
  const bool divides = op == op_of<op::Div> || op == op_of<op::AbsorbingDiv>;
  if (has_proxy(target, mask)) {
    const auto of_value = [&](const Tensor& part, const Tensor& set) { update_where(op, part, set, number); };
    const auto of_tangent = [&](const Tensor& part, const Tensor& set) { scale_where(divides, part, set, number); };
    write_proxy_where(target, mask, of_value, adds ? MaskedWrite() : of_tangent, is_zero_factor(divides, number));
    return;
  }
  Impl& self = impl(target);
  const Constant constant = Constant::of(number, computed(self.dtype));
  Write write(target, {number});
  require_mask(mask, self.device());
  if (write.is_recorded() && adds) {
    write.record([](Backward& b) { b.give(0, b.grad()); });
  } else if (write.is_recorded()) {
    write.record(ScalingRule{divides, conjugate(number).number(), write.save(mask)});
  }
  if (const FusedWrite fused{number, mask, op, constant.dtype}; fused.saves_a_pass(self)) {
    fused.run(write, self);
    return;
  }
  MaskSource set(mask, self.device());
  set.protect_from(self);
  write.run([&](const View& /*out*/) { run_update(op, self, set, constant.view()); });
}

}  // namespace

Tensor core::op_where(const Tensor& mask, const Operand& a, const Operand& b) {
  return blend(mask, b, a, result_type({a, b}));
}

Tensor core::op_masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  require_storable(value, x.dtype());
  return blend(mask, x, value, x.dtype());
}

Tensor core::op_masked_fill_(const Tensor& x, const Tensor& mask, const Operand& value) {
  const Shape& shape = impl(x).shape();
  const Shape& given = Input(value).shape();
  if (!broadcasts_to(impl(mask).shape(), shape))
    fail("the mask's shape, {}, does not broadcast to the target's, {}", mask.shape(), shape);
  if (!broadcasts_to(given, shape)) fail("the value's shape, {}, does not broadcast to the target's, {}", given, shape);
  require_device(value, x.device());
  fill_where(x, mask, value);
  return x;
}

void core::fill_where(const Tensor& target, const Tensor& mask, Input value) {
  if (has_proxy(target, mask, value)) {
    target.masked_fill_(mask, value.operand());
    return;
  }
  Impl& self = impl(target);
  require_mask(mask, self.device());
  Write write(target, {value});
  if (write.is_recorded()) write.record(FillRule{write.save(mask)});
  if (const FusedWrite fused{value, mask}; fused.saves_a_pass(self)) {
    fused.run(write, self);
    return;
  }
  MaskSource set(mask, self.device());
  Source source(value, self.device(), self.dtype);
  source.protect_unless_same_as(self);
  set.protect_from(self);
  write.run([&](const View& out) { run_fill(self.backend(), out, out, set, source); });
}

void core::masked_update(Arithmetic kind, const Tensor& target, const Tensor& mask, const Tensor& values) {
  Impl& self = impl(target);
  const FusedWrite fused{values, mask, op_for(kind), update_type(kind, self, values)};
  Write write(target, {values});
  assert(!write.is_recorded() && fused.can_run(self));
  fused.run(write, self);
}

void core::masked_update(Arithmetic kind, const Tensor& target, const Tensor& mask, const Scalar& number) {
  update_type(kind, target, number);
  update_where(op_for(kind), target, mask, as_computed(number, target.dtype()));
}

}  // namespace inlay
