#include "ops/masked/fill.h"

#include <array>

#include "autograd/record.h"
#include "inlay/elementwise.h"
#include "ops/elementwise/absorbing.h"

namespace inlay {

using namespace core;
using kernels::View;

namespace {

// out = mask ? value : in.
void run_fill(kernels::Backend& backend, const View& out, const View& in, const View& mask, const View& value) {
  if (backend.masked().fill(out, in, mask, value)) return;
  backend.elementwise().map(op_of<op::Select>, computed(out.dtype), out, std::array{mask, value, in});
}

// target = mask ? op(target, number) : target.
void run_update(Op op, const Array& target, const View& mask, const View& number) {
  kernels::Backend& backend = target.backend();
  if (backend.masked().update(op, target.view(), mask, number)) return;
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
    const bool wants_one_total = b.wants(1) && product(b.shape_of(1)) == 1;
    if (wants_one_total && Backward::first_order() && give_in_one_pass(b, set)) return;
    const Tensor& g = b.grad();
    if (b.wants(1)) b.give(1, where(set, g, 0));
    if (b.wants(0)) b.give(0, b.owns_grad() ? g.masked_fill_(set, 0) : g.masked_fill(set, 0));
  }

  Saved mask;
};

Tensor blend(const Tensor& mask, Input where_clear, Input where_set, DType dtype) {
  const Device device = common_device({where_clear, mask, where_set});
  const MaskSource set(mask, device);
  const Shape shape = broadcast_shapes(broadcast_shapes(where_clear.shape(), where_set.shape()), set.array().shape());
  const Source in(where_clear, device, dtype);
  const Source value(where_set, device, dtype);
  Tensor out = allocate(shape, dtype, device);
  run_fill(impl(out).backend(), view_of(out), in, set, value);
  if (Record record{out, {where_clear, where_set}}) record(FillRule{record.save(mask)});
  return out;
}

void update_where(Op op, const Tensor& target, const Tensor& mask, const Scalar& number) {
  const Impl& self = impl(target);
  const Constant constant = Constant::of(number, computed(self.dtype));
  Write write(target, {number});
  MaskSource set(mask, self.device());
  set.protect_from(self);
  const bool adds = op == op_of<op::Add> || op == op_of<op::Sub>;
  if (write.is_recorded() && adds) {
    write.record([](Backward& b) { b.give(0, b.grad()); });
  } else if (write.is_recorded()) {
    const bool divides = op == op_of<op::Div> || op == op_of<op::AbsorbingDiv>;
    write.record([divides, factor = conjugate(number).number(), mask = write.save(mask)](Backward& b) {
      const Op absorbing = divides ? op_of<op::AbsorbingDiv> : op_of<op::AbsorbingMul>;
      const Op plain = divides ? op_of<op::Div> : op_of<op::Mul>;
      const Tensor g = b.writable_grad();
      update_where(Backward::absorbs() ? absorbing : plain, g, mask.get(), factor);
      b.give(0, g);
    });
  }
  write.run([&](const View& /*out*/) { run_update(op, self, set, constant.view()); });
}

}  // namespace

Tensor where(const Tensor& mask, const Operand& a, const Operand& b, Caller caller) {
  const Scope scope("where", caller);
  return blend(mask, b, a, result_type({a, b}));
}

Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value, Caller caller) const {
  const Scope scope("masked_fill", caller);
  return blend(mask, *this, value, dtype());
}

Tensor Tensor::masked_fill_(const Tensor& mask, const Operand& value, Caller caller) const {
  const Scope scope("masked_fill_", caller);
  const Shape& shape = impl(*this).shape();
  const Shape& given = Input(value).shape();
  if (!broadcasts_to(impl(mask).shape(), shape))
    fail("the mask's shape, {}, does not broadcast to the target's, {}", mask.shape(), shape);
  if (!broadcasts_to(given, shape)) fail("the value's shape, {}, does not broadcast to the target's, {}", given, shape);
  require_device(value, device());
  fill_where(*this, mask, value);
  return *this;
}

void core::fill_where(const Tensor& target, const Tensor& mask, Input value) {
  const Impl& self = impl(target);
  MaskSource set(mask, self.device());
  Write write(target, {value});
  Source source(value, self.device(), self.dtype);
  source.protect_unless_same_as(self);
  set.protect_from(self);
  if (write.is_recorded()) write.record(FillRule{write.save(mask)});
  write.run([&](const View& out) { run_fill(self.backend(), out, out, set, source); });
}

void core::masked_update(Arithmetic kind, const Tensor& target, const Tensor& mask, const Scalar& number) {
  update_type(kind, target, number);
  update_where(op_for(kind), target, mask, number);
}

}  // namespace inlay
