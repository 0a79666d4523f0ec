// The further views. Their gradients all follow from Note [View history].
#include <algorithm>

#include "ops/composing.h"
#include "ops/declarations.h"
#include "ops/movement/views.h"

namespace inlay {

using namespace core;

Tensor core::op_view(const Tensor& x, const Shape& shape) {
  const Impl& given = impl(x);
  Tensor out = x.reshape(shape);
  if (impl(out).storage.get() != given.storage.get())
    fail("no view of shape {} and strides {} has the shape {}; use reshape", given.shape(), given.layout.strides,
         shape);
  return out;
}

Tensor core::op_unflatten(const Tensor& x, int64_t axis, const Shape& sizes) {
  const int along = existing_axis(x, axis);
  if (sizes.empty()) fail("needs at least one size");
  // The other axes may be empty, and would then leave a -1 open.
  const Shape known = allocate({x.size(along)}, bool_, "meta").reshape(sizes).shape();
  return x.reshape(splice(x.shape(), along, 1, known));
}

Tensor core::op_t(const Tensor& x) {
  if (x.dim() > 2) fail("takes at most 2 axes, but the shape is {}; use transpose", x.shape());
  return x.transpose(0, -1);
}

Tensor core::op_movedim(const Tensor& x, const Axes& from, const Axes& to) {
  const int rank = impl(x).rank();
  if (from.size() != to.size()) fail("the axes {} and their places {} must be as many", from, to);
  const AxisSet moved = from.empty() ? AxisSet() : axis_set(from, rank);
  const AxisSet taken = to.empty() ? AxisSet() : axis_set(to, rank);
  Shape order;
  int next_unmoved = 0;
  for (int place = 0; place < rank; ++place) {
    if (taken.contains(place)) {
      const auto is_here = [&](int64_t given) { return wrap_axis(given, rank) == place; };
      order.push_back(from[std::ranges::find_if(to, is_here) - to.begin()]);
      continue;
    }
    while (moved.contains(next_unmoved)) ++next_unmoved;
    order.push_back(next_unmoved++);
  }
  return x.permute(order);
}

Tensor core::op_narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length) {
  const int along = existing_axis(x, axis);
  const int64_t size = x.size(along);
  const int64_t first = start < 0 ? start + size : start;
  if (first < 0 || first > size || length < 0 || length > size - first)
    fail<IndexError>("{} elements from {} do not fit in axis {}, which has size {}", length, start, along, size);
  return core::narrow(x, along, first, length);
}

Tensor core::op_select(const Tensor& x, int64_t axis, int64_t index) {
  const int along = existing_axis(x, axis);
  const int64_t size = x.size(along);
  if (index < -size || index >= size)
    fail<IndexError>("index {} is out of range for axis {}, which has size {}", index, along, size);
  return make_view(x, [&](const Layout& from) {
    const int64_t offset = from.offset + (index < 0 ? index + size : index) * from.strides[along];
    return Layout{splice(from.shape, along, 1, {}), splice(from.strides, along, 1, {}), offset};
  });
}

std::vector<Tensor> core::op_chunk(const Tensor& x, int64_t count, int64_t axis) {
  if (count < 1) fail("the number of pieces must be positive, not {}", count);
  const int64_t length = x.size(existing_axis(x, axis));
  if (length == 0) return x.split(std::vector<int64_t>(count, 0), axis);
  return x.split((length - 1) / count + 1, axis);
}

Tensor core::op_diagonal(const Tensor& given, int64_t offset, int64_t rows, int64_t columns) {
  const Impl& x = impl(given);
  if (x.rank() < 2) fail("needs at least 2 axes, but the shape is {}", x.shape());
  const AxisSet dropped = axis_set({rows, columns}, x.rank());
  const int64_t height = x.shape()[rows];
  const int64_t width = x.shape()[columns];
  const int64_t first_row = -std::clamp<int64_t>(offset, -height, 0);
  const int64_t first_column = std::clamp<int64_t>(offset, 0, width);
  const int64_t length = std::min(height - first_row, width - first_column);
  return make_view(given, [&](const Layout& from) {
    Layout out{reduced_shape(from.shape, dropped, false), reduced_shape(from.strides, dropped, false), from.offset};
    if (length > 0) out.offset += first_row * from.strides[rows] + first_column * from.strides[columns];
    out.add_axis(length, from.strides[rows] + from.strides[columns]);
    return out;
  });
}

Tensor core::op_unfold(const Tensor& given, int64_t axis, int64_t size, int64_t step) {
  const Tensor x = with_an_axis(given);
  const int along = wrap_axis(axis, impl(x).rank());
  const int64_t length = x.size(along);
  if (size < 0 || size > length) fail("a window of {} does not fit in axis {}, which has size {}", size, along, length);
  if (step < 1) fail("the step must be positive, not {}", step);
  if (given.dim() == 0) return x.narrow(0, 0, size);
  const int64_t windows = (length - size) / step + 1;
  checked_numel(joined(splice(x.shape(), along, 1, {windows}), {size}), x.dtype());
  return make_view(x, [&](Layout layout) {
    layout.add_axis(size, layout.strides[along]);
    layout.shape[along] = windows;
    if (windows > 1) layout.strides[along] *= step;
    return layout;
  });
}

std::vector<Tensor> core::op_meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing) {
  if (indexing != "ij" && indexing != "xy") fail(R"(the indexing must be "ij" or "xy", not "{}")", indexing);
  Shape shape;
  for (const Tensor& vector : vectors) {
    if (vector.dim() > 1) fail("tensor {} must be a vector, but its shape is {}", shape.size(), vector.shape());
    shape.push_back(vector.numel());
  }
  std::vector<Tensor> grids;
  for (int axis = 0; axis < rank_of(shape); ++axis) {
    const Shape alone = splice(repeated(1, rank_of(shape)), axis, 1, {shape[axis]});
    const Tensor grid = vectors[axis].reshape(alone).expand(shape);
    grids.push_back(indexing == "xy" && shape.size() > 1 ? grid.transpose(0, 1) : grid);
  }
  return grids;
}

}  // namespace inlay
