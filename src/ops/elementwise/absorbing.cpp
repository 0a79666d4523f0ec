#include "ops/elementwise/absorbing.h"

#include <complex>

#include "autograd/gradients.h"
#include "autograd/record.h"
#include "inlay/elementwise.h"
#include "ops/elementwise/map.h"
#include "ops/for_proxies.h"

namespace inlay::core {
namespace {

// g * h, or 0 where either is 0.
Tensor doubly_absorbing_mul(const Tensor& g, const Operand& h) {
  const Scope scope("absorbing_mul", {});
  if (has_proxy(g, h)) return elementwise_of_proxies(doubly_absorbing_mul, g, h);
  Tensor out = map<op::DoublyAbsorbingMul>({g, h}, computed(result_type({g, h})));
  if (Record record{out, {g, h}}) {
    record([g = record.save_if(record.needs(1), g), h = record.save_operand(h, record.needs(0))](Backward& b) {
      if (b.wants(0)) b.give(0, doubly_absorbing_mul(b.grad(), conjugate(h.get())));
      if (b.wants(1)) b.give(1, doubly_absorbing_mul(b.grad(), conj(g.get())));
    });
  }
  return out;
}

}  // namespace

Tensor absorbing_mul(const Tensor& g, const Operand& d) {
  const Scope scope("absorbing_mul", {});
  if (has_proxy(g, d)) return elementwise_of_proxies(absorbing_mul, g, d);
  Tensor out = map<op::AbsorbingMul>({g, d}, computed(result_type({g, d})));
  if (Record record{out, {g, d}}) {
    record([g = record.save_if(record.needs(1), g), d = record.save_operand(d, record.needs(0))](Backward& b) {
      if (b.wants(0)) b.give(0, chain(b.grad(), d.get()));
      if (b.wants(1)) b.give(1, doubly_absorbing_mul(b.grad(), conj(g.get())));
    });
  }
  return out;
}

Tensor absorbing_div(const Tensor& g, const Operand& d) {
  const Scope scope("absorbing_div", {});
  if (has_proxy(g, d)) return elementwise_of_proxies(absorbing_div, g, d);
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

Tensor chain(const Tensor& g, const Operand& d) { return absorbing_mul(g, conjugate(d)); }

Tensor chain_inverse(const Tensor& g, const Operand& d) { return absorbing_div(g, conjugate(d)); }

Tensor chain_constant(const Tensor& g, const Operand& factor) { return doubly_absorbing_mul(g, conjugate(factor)); }

bool is_known_finite(const Tensor& t) {
  if (has_proxy(t)) return is_known_finite(underlying(t));
  if (!traits_of(t).runs_at_once) return false;
  const Unrecorded unrecorded;
  const auto total = t.sum().item<std::complex<double>>();
  return std::isfinite(total.real()) && std::isfinite(total.imag());
}

Tensor finite_unless_used(const Tensor& t, const Tensor& is_used) {
  const int rank = std::max(impl(t).rank(), impl(is_used).rank());
  const Shape own = padded_to(t.shape(), rank);
  Shape joined = padded_to(is_used.shape(), rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (own[axis] == 1) joined[axis] = 1;
  }
  joined = subshape(joined, rank - std::min(impl(t).rank(), impl(is_used).rank()), rank);
  return where(isfinite(t) | sum_to(is_used, joined).to(bool_), t, 0);
}

Operand conjugate(const Operand& z) {
  if (!z.is_number()) return conj(z.tensor());
  if (z.number().imag() == 0) return z;
  return std::complex(z.number().real(), -z.number().imag());
}

}  // namespace inlay::core
