#include "ops/scans/recurrence.h"

#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/elementwise/absorbing.h"

namespace inlay::core {
namespace {

// Each round doubles the number of steps that every element stands for.
Tensor composed_recurrence(Tensor factors, Tensor terms, int axis) {
  const auto times = [](const Tensor& a, const Tensor& b) { return map<op::DoublyAbsorbingMul>({a, b}, a.dtype()); };
  const int64_t length = terms.size(axis);
  terms = terms.clone();
  factors = factors.clone();
  for (int64_t reach = 1; reach < length; reach *= 2) {
    const auto earlier = [&](const Tensor& t) { return t.narrow(axis, 0, length - reach); };
    const auto later = [&](const Tensor& t) { return t.narrow(axis, reach, length - reach); };
    later(terms).add_(times(later(factors), earlier(terms)));
    later(factors).copy_(times(later(factors), earlier(factors)));
  }
  return terms;
}

Tensor recurrence_values(const Tensor& factors, const Tensor& terms, int axis) {
  const Unrecorded unrecorded;
  Tensor out = empty_like(terms);
  if (out.numel() == 0) return out;
  const Tensor lines[] = {as_lines(out, axis), as_lines(factors, axis), as_lines(terms, axis)};
  if (impl(out).backend().scans().recurrence(view_of(lines[0]), view_of(lines[1]), view_of(lines[2]))) return out;
  return composed_recurrence(factors.detach(), terms.detach(), axis);
}

}  // namespace

Tensor recurrence(const Tensor& factors, const Tensor& terms, int axis) {
  const Scope scope("recurrence", {});
  Tensor out = recurrence_values(factors, terms, axis);
  if (Record record{out, {factors, terms}}) {
    record([axis, a = record.save(factors), y = record.save_if(record.needs(0), out)](Backward& b) {
      const Tensor carried = recurrence_from_end(a.get().conj(), b.grad(), axis);
      if (b.wants(0)) b.give(0, chain_constant(carried, previous(b.result(y), axis, 0)));
      b.give(1, carried);
    });
  }
  return out;
}

Tensor recurrence_from_end(const Tensor& factors, const Tensor& terms, int axis) {
  return recurrence(previous(factors.flip(axis), axis, 0), terms.flip(axis), axis).flip(axis);
}

Tensor previous(const Tensor& x, int axis, const Scalar& first) {
  if (x.size(axis) == 0) return x;
  return cat({full_like(x.narrow(axis, 0, 1), first), x.narrow(axis, 0, x.size(axis) - 1)}, axis);
}

Tensor as_lines(const Tensor& x, int axis) {
  const Shape shape = x.shape();
  const int64_t outer = product(subshape(shape, 0, axis));
  const int64_t inner = product(subshape(shape, axis + 1, rank_of(shape)));
  return x.detach().contiguous().reshape({outer, shape[axis], inner});
}

}  // namespace inlay::core
