// Reductions that pick: the largest and the smallest, where they are, and any and all.
#include "autograd/record.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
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

Tensor extreme(const char* name, Extreme which, const Tensor& x, const Axes& axes, bool keepdim, Caller caller) {
  const Scope scope(name, caller);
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

Tensor position(const char* name, Extreme which, const Tensor& x, const Axes& axes, bool keepdim, Caller caller) {
  const Scope scope(name, caller);
  return pick(which, x, Reducing(x, axes, keepdim));
}

// The whole gradient goes to the element that the index names.
ValuesAndIndices extreme_and_position(const char* name, bool largest, const Tensor& x, const Axes& axes, bool keepdim,
                                      Caller caller) {
  const Scope scope(name, caller);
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

Tensor any_or_all(const char* name, bool all, const Tensor& x, const Axes& axes, bool keepdim, Caller caller) {
  const Scope scope(name, caller);
  const Reducing reducing(x, axes, keepdim);
  if (reducing.count == 0) return full(reducing.shape, all, {.device = x.device()});
  return reducing.find(all ? Extreme::min : Extreme::max, x.to(bool_));
}

}  // namespace

Tensor Tensor::amax(const Axes& axes, bool keepdim, Caller caller) const {
  return extreme("amax", Extreme::max, *this, axes, keepdim, caller);
}
Tensor Tensor::amin(const Axes& axes, bool keepdim, Caller caller) const {
  return extreme("amin", Extreme::min, *this, axes, keepdim, caller);
}
Tensor Tensor::max(Caller caller) const { return extreme("max", Extreme::max, *this, {}, false, caller); }
Tensor Tensor::min(Caller caller) const { return extreme("min", Extreme::min, *this, {}, false, caller); }

ValuesAndIndices Tensor::max(const Axes& axes, bool keepdim, Caller caller) const {
  return extreme_and_position("max", true, *this, axes, keepdim, caller);
}
ValuesAndIndices Tensor::min(const Axes& axes, bool keepdim, Caller caller) const {
  return extreme_and_position("min", false, *this, axes, keepdim, caller);
}

Tensor Tensor::argmax(const Axes& axes, bool keepdim, Caller caller) const {
  return position("argmax", Extreme::argmax, *this, axes, keepdim, caller);
}
Tensor Tensor::argmin(const Axes& axes, bool keepdim, Caller caller) const {
  return position("argmin", Extreme::argmin, *this, axes, keepdim, caller);
}

Tensor Tensor::any(const Axes& axes, bool keepdim, Caller caller) const {
  return any_or_all("any", false, *this, axes, keepdim, caller);
}
Tensor Tensor::all(const Axes& axes, bool keepdim, Caller caller) const {
  return any_or_all("all", true, *this, axes, keepdim, caller);
}

}  // namespace inlay
