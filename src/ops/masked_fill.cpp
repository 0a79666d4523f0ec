#include "ops/masked_fill.h"

#include "autograd/record.h"
#include "inlay/elementwise.h"
#include "ops/absorbing.h"

namespace inlay {

using namespace core;
using kernels::View;

namespace {

// Input 0 shows where the mask is clear, and input 1 where it is set.
struct FillRule {
  void operator()(Backward& b) const {
    const Tensor set = mask.get();
    const Tensor& g = b.grad();
    if (b.wants(1) && Backward::first_order() && product(b.shape_of(1)) == 1) return both_in_one_pass(b, set);
    if (b.wants(1)) b.give(1, where(set, g, 0));
    if (b.wants(0)) b.give(0, b.owns_grad() ? g.masked_fill_(set, 0) : g.masked_fill(set, 0));
  }

  static void both_in_one_pass(Backward& b, const Tensor& set) {
    const Impl& g = impl(b.grad());
    const Tensor total = allocate(b.shape_of(1), b.dtype_of(1), g.device());
    const Tensor rest = !b.wants(0) ? Tensor() : b.owns_grad() ? b.grad() : allocate(g.shape(), g.dtype, g.device());
    const View total_view = view_of(total), rest_view = rest.defined() ? view_of(rest) : View();
    g.backend().masked_fill_grad(rest.defined() ? &rest_view : nullptr, &total_view, g.view(),
                                 MaskSource(set, g.device()));
    b.give(0, rest);
    b.give(1, total);
  }

  Saved mask;
};

Tensor blend(const Tensor& mask, Input where_clear, Input where_set, DType dtype) {
  const Device device = common_device({where_clear, mask, where_set});
  const MaskSource set(mask, device);
  const Shape shape = broadcast_shapes(broadcast_shapes(where_clear.shape(), where_set.shape()), set.array().shape());
  const Source in(where_clear, device, dtype), value(where_set, device, dtype);
  Tensor out = allocate(shape, dtype, device);
  impl(out).backend().masked_fill(view_of(out), in, set, value);
  if (Record record{out, {where_clear, where_set}}) record(FillRule{Saved(mask)});
  return out;
}

void update_where(Op op, const Tensor& target, const Tensor& mask, const Scalar& number) {
  const Impl& self = impl(target);
  const Constant constant = Constant::of(number, kernels::computed(self.dtype));
  Write write(target, {number});
  MaskSource set(mask, self.device());
  set.protect_from(self, false);
  if (write.is_recorded() && (op == op_of<op::Add> || op == op_of<op::Sub>)) {
    write.record([](Backward& b) { b.give(0, b.grad()); });
  } else if (write.is_recorded()) {
    const bool divides = op == op_of<op::Div> || op == op_of<op::AbsorbingDiv>;
    write.record([divides, factor = conjugate(number).number(), mask = Saved(mask)](Backward& b) {
      const Op absorbing = divides ? op_of<op::AbsorbingDiv> : op_of<op::AbsorbingMul>;
      const Op plain = divides ? op_of<op::Div> : op_of<op::Mul>;
      const Tensor g = b.writable_grad();
      update_where(Backward::absorbs() ? absorbing : plain, g, mask.get(), factor);
      b.give(0, g);
    });
  }
  write.run([&](const View& out) { self.backend().masked_update(op, out, set, constant.view()); });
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
  const Shape &shape = impl(*this).shape(), &given = Input(value).shape();
  require_mask(mask, device());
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
  source.protect_from(self, true);
  set.protect_from(self, false);
  if (write.is_recorded()) write.record(FillRule{Saved(mask)});
  write.run([&](const View& out) { self.backend().masked_fill(out, out, set, source); });
}

void core::masked_update(Arithmetic kind, const Tensor& target, const Tensor& mask, const Scalar& number) {
  update_type(kind, target, number);
  update_where(op_for(kind), target, mask, number);
}

}  // namespace inlay
