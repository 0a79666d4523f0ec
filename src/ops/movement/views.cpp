// Ops that show the same elements another way. Their gradients all follow from Note [View history].
#include "ops/movement/views.h"

#include <algorithm>

#include "autograd/views.h"
#include "ops/declarations.h"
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

Tensor core::op_reshape(const Tensor& x, const Shape& shape) {
  Impl& self = impl(x);
  const Shape full = completed(shape, self);
  const auto relayout = [&](const Layout& from) { return from.reshaped(full); };
  const std::optional<Layout> layout = relayout(self.layout);
  if (!layout) return x.clone().reshape(full);
  return Handle::wrap(make_view(self, *layout, self.dtype, relayout));
}

Tensor core::op_flatten(const Tensor& x, int64_t first, int64_t last) {
  const Shape& shape = impl(x).shape();
  const int from = wrap_axis(first, rank_of(shape));
  const int to = wrap_axis(last, rank_of(shape));
  if (from > to) fail("the first axis, {}, comes after the last, {}", first, last);
  if (shape.empty()) return x.reshape({1});
  const int64_t merged = product(subshape(shape, from, to + 1));
  return x.reshape(splice(shape, from, to + 1 - from, {merged}));
}

Tensor core::op_permute(const Tensor& x, const Shape& axes) {
  const Impl& self = impl(x);
  if (rank_of(axes) != self.rank()) fail("{} does not list each axis of the shape {} once", axes, self.shape());
  axis_set(axes, self.rank());
  Shape order;
  for (const int64_t axis : axes) order.push_back(wrap_axis(axis, self.rank()));
  return keep_axes(x, order);
}

Tensor core::op_transpose(const Tensor& x, int64_t a, int64_t b) {
  const int rank = impl(x).rank();
  const int first = wrap_axis(a, rank);
  const int second = wrap_axis(b, rank);
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  if (rank > 0) std::swap(order[first], order[second]);
  return keep_axes(x, order);
}

Tensor core::op_expand(const Tensor& x, const Shape& shape) {
  const Impl& self = impl(x);
  Shape full = shape;
  const int new_axes = rank_of(full) - self.rank();
  for (int axis = std::max(new_axes, 0); axis < rank_of(full); ++axis) {
    if (full[axis] == -1) full[axis] = self.shape()[axis - new_axes];
  }
  checked_numel(full, self.dtype);
  if (!broadcasts_to(self.shape(), full)) fail("the shape {} does not broadcast to {}", self.shape(), shape);
  return make_view(x, [&](const Layout& from) { return from.expanded(full); });
}

Tensor core::op_squeeze(const Tensor& x, const Axes& axes) {
  const Impl& self = impl(x);
  const AxisSet named = axis_set(axes, self.rank());
  Shape kept;
  for (int axis = 0; axis < self.rank(); ++axis) {
    if (!named.contains(axis) || self.shape()[axis] != 1) kept.push_back(axis);
  }
  return keep_axes(x, kept);
}

Tensor core::op_unsqueeze(const Tensor& x, int64_t axis) {
  const int at = wrap_axis(axis, impl(x).rank() + 1);
  return make_view(x, [&](const Layout& from) {
    return Layout{splice(from.shape, at, 0, {1}), splice(from.strides, at, 0, {1}), from.offset};
  });
}

std::vector<Tensor> core::op_split(const Tensor& x, int64_t size, int64_t axis) {
  const int64_t length = x.size(existing_axis(x, axis));
  if (length == 0 && size >= 0) return x.split(std::vector<int64_t>{0}, axis);
  if (size < 1) fail("the size of a piece must be positive, not {}", size);
  std::vector<int64_t> sizes(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return x.split(sizes, axis);
}

std::vector<Tensor> core::op_split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t axis) {
  const int along = existing_axis(x, axis);
  const int64_t length = x.size(along);
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t piece : sizes) {
    if (piece < 0 || piece > length - start)
      fail("a piece of {} does not fit at {} in an axis of {}", piece, start, length);
    pieces.push_back(core::narrow(x, along, start, piece));
    start += piece;
  }
  if (start != length) fail("the pieces add up to {}, but axis {} of {} has {}", start, along, x.shape(), length);
  return pieces;
}

std::vector<Tensor> core::op_unbind(const Tensor& x, int64_t axis) {
  const int along = existing_axis(x, axis);
  std::vector<Tensor> slices;
  for (int64_t i = 0; i < x.size(along); ++i) slices.push_back(x.select(along, i));
  return slices;
}

Tensor core::op_real(const Tensor& z) { return is_complex(z.dtype()) ? complex_part(z, 0) : z; }

Tensor core::op_imag(const Tensor& z) {
  if (!is_complex(z.dtype())) fail<DTypeError>("a {} tensor has no imaginary part", z.dtype());
  return complex_part(z, 1);
}

}  // namespace inlay
