#include "tensor/layout.h"

#include <cstdlib>

namespace inlay::core {

bool Layout::has_tangled_axes() const {
  // No overlap if each axis steps over everything that the finer axes reach.
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const int64_t step = std::abs(strides[axis]);
    int64_t reach = 0;
    for (int other = 0; other < rank(); ++other) {
      const int64_t other_step = std::abs(strides[other]);
      if (other != axis && other_step <= step) reach += (shape[other] - 1) * other_step;
    }
    if (step <= reach) return true;
  }
  return false;
}

std::optional<Layout> Layout::reshaped(const Shape& new_shape) const {
  Layout out = row_major(new_shape);
  out.offset = offset;
  if (is_row_major()) return out;
  // From the right, deal out a run of evenly spaced elements to the new axes, joining old axes to it as needed.
  int old_axis = rank();
  int64_t run_length = 1;
  int64_t run_step = 1;
  for (int axis = out.rank() - 1; axis >= 0; --axis) {
    while (run_length % new_shape[axis] != 0) {
      --old_axis;
      if (shape[old_axis] == 1) continue;
      if (run_length == 1) run_step = strides[old_axis];
      const bool continues_the_run = strides[old_axis] == run_step * run_length;
      if (!continues_the_run) return std::nullopt;
      run_length *= shape[old_axis];
    }
    out.strides[axis] = run_step;
    run_step *= new_shape[axis];
    run_length /= new_shape[axis];
  }
  return out;
}

Layout Layout::expanded(const Shape& new_shape) const {
  if (shape == new_shape) return *this;
  Layout out{new_shape, new_shape, offset};
  const int new_axes = out.rank() - rank();
  for (int axis = 0; axis < out.rank(); ++axis) {
    const int old_axis = axis - new_axes;
    const bool is_repeated = old_axis < 0 || shape[old_axis] != new_shape[axis];
    out.strides[axis] = is_repeated ? 0 : strides[old_axis];
  }
  return out;
}

Layout Layout::without_repeats() const {
  Layout out = *this;
  for (int axis = 0; axis < rank(); ++axis)
    if (strides[axis] == 0 && shape[axis] > 1) out.shape[axis] = 1;
  return out;
}

Layout Layout::narrowed(int axis, int64_t start, int64_t length) const {
  Layout out = *this;
  out.shape[axis] = length;
  if (length > 0) out.offset += start * strides[axis];
  return out;
}

}  // namespace inlay::core
