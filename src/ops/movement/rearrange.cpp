// Copies that move elements about: flip, tril, triu, cat and stack.
#include <algorithm>

#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/movement/views.h"

namespace inlay {

using namespace core;

namespace {

enum class Triangle { lower, upper };

// Set outside the triangle.
Tensor outside(Triangle triangle, const Tensor& t, int64_t diagonal) {
  const bool is_empty = t.numel() == 0;  // its sizes may then be too large to count through
  const int64_t rows = is_empty ? 1 : t.size(-2);
  const int64_t columns = is_empty ? 1 : t.size(-1);
  const int64_t first = std::clamp(diagonal, -rows, columns);
  const Tensor column = arange(columns, {.device = t.device()});
  const Tensor column_on_diagonal = arange(first, first + rows, {.device = t.device()}).unsqueeze(1);
  return triangle == Triangle::lower ? column > column_on_diagonal : column < column_on_diagonal;
}

// It is its own gradient rule, and so keeps no mask.
Tensor keep_triangle(Triangle triangle, const Tensor& t, int64_t diagonal) {
  if (t.dim() < 2) fail("needs at least 2 axes, but the shape is {}", t.shape());
  Tensor out = t.detach().masked_fill(outside(triangle, t, diagonal), 0);
  if (Record record{out, {t}})
    record([triangle, diagonal](Backward& b) { b.give(0, keep_triangle(triangle, b.grad(), diagonal)); });
  return out;
}

}  // namespace

Tensor core::op_flip(const Tensor& x, const Axes& axes) {
  const AxisSet named = axis_set(axes, impl(x).rank());
  const auto reverse = [&](Layout layout) {
    for (int axis = 0; axis < layout.rank(); ++axis) {
      if (!named.contains(axis) || layout.shape[axis] == 0) continue;
      layout.offset += (layout.shape[axis] - 1) * layout.strides[axis];
      layout.strides[axis] *= -1;
    }
    return layout;
  };
  return make_view(x, reverse).clone();
}

Tensor core::op_tril(const Tensor& x, int64_t diagonal) { return keep_triangle(Triangle::lower, x, diagonal); }

Tensor core::op_triu(const Tensor& x, int64_t diagonal) { return keep_triangle(Triangle::upper, x, diagonal); }

Tensor core::op_cat(const std::vector<Tensor>& tensors, int64_t axis) {
  if (tensors.empty()) fail("needs at least one tensor");
  const std::vector<Input> inputs(tensors.begin(), tensors.end());
  // People start an accumulation with a tensor of shape [0], so that joins any other.
  const auto is_skipped = [](const Input& input) { return input.shape() == Shape{0}; };
  const auto leader = std::ranges::find_if_not(inputs, is_skipped);
  const Impl& first = *(leader != inputs.end() ? *leader : inputs[0]).tensor;
  if (first.rank() == 0) fail("0-d tensors have no axis to join; use stack");
  const int along = leader != inputs.end() ? wrap_axis(axis, first.rank()) : 0;

  DType dtype = first.dtype;
  std::vector<int64_t> starts = {0};
  for (const Input& input : inputs) {
    const Impl& part = *input.tensor;
    dtype = promote_types(dtype, part.dtype);
    if (is_skipped(input)) {
      starts.push_back(starts.back());
      continue;
    }
    if (part.rank() != first.rank() || splice(part.shape(), along, 1, {}) != splice(first.shape(), along, 1, {}))
      fail("tensor {} has shape {}, which differs from the first's, {}, outside axis {}", starts.size() - 1,
           part.shape(), first.shape(), along);
    require_device(input, first.device());
    starts.push_back(std::min(starts.back() + part.shape()[along], max_bytes));
  }

  Tensor out = allocate(splice(first.shape(), along, 1, {starts.back()}), dtype, first.device());
  const Impl& whole = impl(out);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_skipped(inputs[i])) continue;
    const Layout part = whole.layout.narrowed(along, starts[i], starts[i + 1] - starts[i]);
    whole.backend().movement().copy(whole.view(part), inputs[i].tensor->view());
  }
  if (Record record{out, inputs}) {
    record([along, starts = std::move(starts)](Backward& b) {
      for (size_t i = 0; i + 1 < starts.size(); ++i) {
        if (b.wants(i)) b.give(i, narrow(b.grad(), along, starts[i], starts[i + 1] - starts[i]).reshape(b.shape_of(i)));
      }
    });
  }
  return out;
}

Tensor core::op_stack(const std::vector<Tensor>& tensors, int64_t axis) {
  std::vector<Tensor> parts;
  for (const Tensor& t : tensors) {
    if (t.shape() != tensors[0].shape())
      fail("tensor {} has shape {}, but the first has {}", parts.size(), t.shape(), tensors[0].shape());
    parts.push_back(t.unsqueeze(axis));
  }
  return cat(parts, axis);
}

}  // namespace inlay
