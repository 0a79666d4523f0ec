// Ops that show the same elements another way. Their gradients all follow from Note [View history].
#include "ops/movement/views.h"

#include <algorithm>

#include "autograd/views.h"
#include "inlay/elementwise.h"
#include "tensor/input.h"

namespace inlay {

using namespace core;

namespace {

// Works out a size of -1.
Shape completed(const Shape& wanted, const Array& of) {
  const auto unknowns = std::ranges::count(wanted, -1);
  if (unknowns > 1) fail("only one size can be -1, but the shape is {}", wanted);
  Shape shape = wanted;
  bool is_settled = true;
  if (unknowns == 1) {
    int64_t& unknown = shape[std::ranges::find(wanted, -1) - wanted.begin()];
    unknown = 1;
    const int64_t known = checked_numel(shape, of.dtype);
    is_settled = known > 0;
    if (is_settled) unknown = of.numel() / known;
  }
  if (!is_settled || checked_numel(shape, of.dtype) != of.numel())
    fail("the shape {} has {} elements, which do not make {}", of.shape(), of.numel(), wanted);
  return shape;
}

Tensor keep_axes(const Tensor& t, const Shape& axes) {
  return make_view(t, [&](const Layout& from) {
    Layout out{{}, {}, from.offset};
    for (const int64_t axis : axes) out.add_axis(from.shape[axis], from.strides[axis]);
    return out;
  });
}

Tensor complex_part(const Tensor& z, int part) {
  const auto relayout = [part](Layout layout) {
    for (int axis = 0; axis < layout.rank(); ++axis) layout.strides[axis] *= 2;
    layout.offset = 2 * layout.offset + part;
    return layout;
  };
  Impl& whole = impl(z);
  return Handle::wrap(make_view(whole, relayout(whole.layout), real_dtype(whole.dtype), relayout));
}

}  // namespace

int core::existing_axis(const Tensor& t, int64_t axis) {
  if (t.dim() == 0) fail("a 0-d tensor has no axis to divide");
  return wrap_axis(axis, impl(t).rank());
}

Tensor core::narrow(const Tensor& t, int axis, int64_t start, int64_t length) {
  return make_view(t, [&](const Layout& from) { return from.narrowed(axis, start, length); });
}

Tensor Tensor::reshape(const Shape& shape, Caller caller) const {
  const Scope scope("reshape", caller);
  Impl& self = impl(*this);
  const Shape full = completed(shape, self);
  const auto relayout = [&](const Layout& from) { return from.reshaped(full); };
  const std::optional<Layout> layout = relayout(self.layout);
  if (!layout) return clone().reshape(full);
  return Handle::wrap(make_view(self, *layout, self.dtype, relayout));
}

Tensor Tensor::flatten(int64_t first, int64_t last, Caller caller) const {
  const Scope scope("flatten", caller);
  const Shape& shape = impl(*this).shape();
  const int from = wrap_axis(first, rank_of(shape));
  const int to = wrap_axis(last, rank_of(shape));
  if (from > to) fail("the first axis, {}, comes after the last, {}", first, last);
  if (shape.empty()) return reshape({1});
  const int64_t merged = product(subshape(shape, from, to + 1));
  return reshape(splice(shape, from, to + 1 - from, {merged}));
}

Tensor Tensor::permute(const Shape& axes, Caller caller) const {
  const Scope scope("permute", caller);
  const Impl& self = impl(*this);
  if (rank_of(axes) != self.rank()) fail("{} does not list each axis of the shape {} once", axes, self.shape());
  axis_set(axes, self.rank());
  Shape order;
  for (const int64_t axis : axes) order.push_back(wrap_axis(axis, self.rank()));
  return keep_axes(*this, order);
}

Tensor Tensor::transpose(int64_t a, int64_t b, Caller caller) const {
  const Scope scope("transpose", caller);
  const int rank = impl(*this).rank();
  const int first = wrap_axis(a, rank);
  const int second = wrap_axis(b, rank);
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  if (rank > 0) std::swap(order[first], order[second]);
  return keep_axes(*this, order);
}

Tensor Tensor::expand(const Shape& shape, Caller caller) const {
  const Scope scope("expand", caller);
  const Impl& self = impl(*this);
  Shape full = shape;
  const int new_axes = rank_of(full) - self.rank();
  for (int axis = std::max(new_axes, 0); axis < rank_of(full); ++axis) {
    if (full[axis] == -1) full[axis] = self.shape()[axis - new_axes];
  }
  checked_numel(full, self.dtype);
  if (!broadcasts_to(self.shape(), full)) fail("the shape {} does not broadcast to {}", self.shape(), shape);
  return make_view(*this, [&](const Layout& from) { return from.expanded(full); });
}

Tensor Tensor::squeeze(const Axes& axes, Caller caller) const {
  const Scope scope("squeeze", caller);
  const Impl& self = impl(*this);
  const AxisSet named = axis_set(axes, self.rank());
  Shape kept;
  for (int axis = 0; axis < self.rank(); ++axis) {
    if (!named.contains(axis) || self.shape()[axis] != 1) kept.push_back(axis);
  }
  return keep_axes(*this, kept);
}

Tensor Tensor::unsqueeze(int64_t axis, Caller caller) const {
  const Scope scope("unsqueeze", caller);
  const int at = wrap_axis(axis, impl(*this).rank() + 1);
  return make_view(*this, [&](const Layout& from) {
    return Layout{splice(from.shape, at, 0, {1}), splice(from.strides, at, 0, {1}), from.offset};
  });
}

std::vector<Tensor> Tensor::split(int64_t size, int64_t axis, Caller caller) const {
  const Scope scope("split", caller);
  const int64_t length = this->size(existing_axis(*this, axis));
  if (length == 0 && size >= 0) return split(std::vector<int64_t>{0}, axis);
  if (size < 1) fail("the size of a piece must be positive, not {}", size);
  std::vector<int64_t> sizes(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return split(sizes, axis);
}

std::vector<Tensor> Tensor::split(const std::vector<int64_t>& sizes, int64_t axis, Caller caller) const {
  const Scope scope("split", caller);
  const int along = existing_axis(*this, axis);
  const int64_t length = size(along);
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t piece : sizes) {
    if (piece < 0 || piece > length - start)
      fail("a piece of {} does not fit at {} in an axis of {}", piece, start, length);
    pieces.push_back(core::narrow(*this, along, start, piece));
    start += piece;
  }
  if (start != length) fail("the pieces add up to {}, but axis {} of {} has {}", start, along, shape(), length);
  return pieces;
}

std::vector<Tensor> Tensor::unbind(int64_t axis, Caller caller) const {
  const Scope scope("unbind", caller);
  const int along = existing_axis(*this, axis);
  std::vector<Tensor> slices;
  for (int64_t i = 0; i < size(along); ++i) slices.push_back(select(along, i));
  return slices;
}

Tensor real(const Tensor& z, Caller caller) {
  const Scope scope("real", caller);
  return is_complex(z.dtype()) ? complex_part(z, 0) : z;
}

Tensor imag(const Tensor& z, Caller caller) {
  const Scope scope("imag", caller);
  if (!is_complex(z.dtype())) fail("a {} tensor has no imaginary part", z.dtype());
  return complex_part(z, 1);
}

}  // namespace inlay
