// Reductions that pick: the largest and the smallest, where they are, and any and all.
#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/reduction/reducing.h"

namespace inlay {

using namespace core;
using kernels::Extreme;

namespace {

Tensor pick(Extreme which, const Tensor& x, const Reducing& reducing) {
  require_ordered(x);
  if (reducing.count == 0) fail("there is nothing to choose from: an axis to reduce is empty in {}", x.shape());
  return reducing.find(which, x);
}

Tensor extreme(Extreme which, const Tensor& x, const Axes& axes, bool keepdim) {
  const Reducing reducing(x, axes, keepdim);
  Tensor out = pick(which, x, reducing);
  if (Record record{out, {x}}) {
    record([saved = record.save(x), y = record.save(out), axes, kept = reducing.kept](Backward& b) {
      const Tensor values = saved.get();
      const Tensor winners = (values == y.get().reshape(kept)) | isnan(values);
      const Tensor grad = widened(b.grad().reshape(kept));
      b.give(0, where(winners, grad / winners.sum(axes, true), 0));
    });
  }
  return out;
}

Tensor position(Extreme which, const Tensor& x, const Axes& axes, bool keepdim) {
  return pick(which, x, Reducing(x, axes, keepdim));
}

// The whole gradient goes to the element that the index names.
ValuesAndIndices extreme_and_position(bool largest, const Tensor& x, const Axes& axes, bool keepdim) {
  const Reducing reducing(x, axes, keepdim);
  impl(x).storage->complete();  // it is read twice
  ValuesAndIndices out{pick(largest ? Extreme::max : Extreme::min, x, reducing),
                       pick(largest ? Extreme::argmax : Extreme::argmin, x, reducing)};
  if (Record record{out.values, {x}}) {
    record([indices = record.save(out.indices), kept = reducing.kept](Backward& b) {
      Shape reduced = b.shape_of(0);
      for (size_t axis = 0; axis < kept.size(); ++axis) {
        if (kept[axis] != 1) reduced[axis] = 1;
      }
      const Tensor positions = arange(product(reduced), {.device = b.grad().device()}).reshape(reduced);
      b.give(0, where(positions == indices.get().reshape(kept), b.grad().reshape(kept), 0));
    });
  }
  return out;
}

Tensor any_or_all(bool all, const Tensor& x, const Axes& axes, bool keepdim) {
  const Reducing reducing(x, axes, keepdim);
  if (reducing.count == 0) return full(reducing.shape, all, {.device = x.device()});
  return reducing.find(all ? Extreme::min : Extreme::max, x.to(bool_));
}

}  // namespace

Tensor core::op_amax(const Tensor& x, const Axes& axes, bool keepdim) {
  return extreme(Extreme::max, x, axes, keepdim);
}
Tensor core::op_amin(const Tensor& x, const Axes& axes, bool keepdim) {
  return extreme(Extreme::min, x, axes, keepdim);
}

ValuesAndIndices core::op_max(const Tensor& x, const Axes& axes, bool keepdim) {
  return extreme_and_position(true, x, axes, keepdim);
}
ValuesAndIndices core::op_min(const Tensor& x, const Axes& axes, bool keepdim) {
  return extreme_and_position(false, x, axes, keepdim);
}

Tensor core::op_argmax(const Tensor& x, const Axes& axes, bool keepdim) {
  return position(Extreme::argmax, x, axes, keepdim);
}
Tensor core::op_argmin(const Tensor& x, const Axes& axes, bool keepdim) {
  return position(Extreme::argmin, x, axes, keepdim);
}

Tensor core::op_any(const Tensor& x, const Axes& axes, bool keepdim) { return any_or_all(false, x, axes, keepdim); }
Tensor core::op_all(const Tensor& x, const Axes& axes, bool keepdim) { return any_or_all(true, x, axes, keepdim); }

}  // namespace inlay
