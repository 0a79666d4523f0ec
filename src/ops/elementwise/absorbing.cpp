#include "ops/elementwise/absorbing.h"

#include <complex>

#include "autograd/record.h"
#include "inlay/elementwise.h"
#include "ops/elementwise/map.h"

namespace inlay::core {
namespace {

// g * h, or 0 where either is 0.
Tensor doubly_absorbing_mul(const Tensor& g, const Tensor& h) {
  const Scope scope("absorbing_mul", {});
  Tensor out = map<op::DoublyAbsorbingMul>({g, h}, computed(result_type({g, h})));
  if (Record record{out, {g, h}}) {
    record([g = record.save(g), h = record.save(h)](Backward& b) {
      if (b.wants(0)) b.give(0, doubly_absorbing_mul(b.grad(), conj(h.get())));
      if (b.wants(1)) b.give(1, doubly_absorbing_mul(b.grad(), conj(g.get())));
    });
  }
  return out;
}

}  // namespace

Tensor absorbing_mul(const Tensor& g, const Operand& d) {
  const Scope scope("absorbing_mul", {});
  Tensor out = map<op::AbsorbingMul>({g, d}, computed(result_type({g, d})));
  if (Record record{out, {g, d}}) {
    record([g = record.save(g), d = record.save_operand(d)](Backward& b) {
      if (b.wants(0)) b.give(0, absorbing_mul(b.grad(), conjugate(d.get())));
      if (b.wants(1)) b.give(1, doubly_absorbing_mul(b.grad(), conj(g.get())));
    });
  }
  return out;
}

Tensor absorbing_div(const Tensor& g, const Operand& d) {
  const Scope scope("absorbing_div", {});
  Tensor out = map<op::AbsorbingDiv>({g, d}, computed(result_type({g, d})));
  if (Record record{out, {g, d}}) {
    record([quotient = record.save(out), d = record.save_operand(d)](Backward& b) {
      if (b.wants(0)) b.give(0, absorbing_div(b.grad(), conjugate(d.get())));
      if (!b.wants(1)) return;
      const Tensor slope = absorbing_div(b.result(quotient), d.get());
      b.give(1, -doubly_absorbing_mul(b.grad(), conj(slope)));
    });
  }
  return out;
}

Tensor chain(const Tensor& g, const Operand& d) {
  return Backward::absorbs() ? absorbing_mul(g, conjugate(d)) : widened(g) * conjugate(d);
}

Tensor chain_inverse(const Tensor& g, const Operand& d) {
  return Backward::absorbs() ? absorbing_div(g, conjugate(d)) : widened(g) / conjugate(d);
}

Operand conjugate(const Operand& z) {
  if (!z.is_number()) return conj(z.tensor());
  if (z.number().imag() == 0) return z;
  return std::complex(z.number().real(), -z.number().imag());
}

}  // namespace inlay::core
