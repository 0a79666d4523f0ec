#include "tensor/layout.h"

#include <cstdlib>

namespace inlay::core {

bool Layout::has_tangled_axes() const {
  // No overlap if each axis steps over everything that the finer axes reach.
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    int64_t reach = 0;
    for (int finer = 0; finer < rank(); ++finer)
      if (finer != axis && std::abs(strides[finer]) <= std::abs(strides[axis]))
        reach += (shape[finer] - 1) * std::abs(strides[finer]);
    if (std::abs(strides[axis]) <= reach) return true;
  }
  return false;
}

std::optional<Layout> Layout::reshaped(const Shape& new_shape) const {
  Layout out = row_major(new_shape);
  out.offset = offset;
  if (is_row_major()) return out;
  // From the right, deal out a run of evenly spaced elements to the new axes, joining old axes to it as needed.
  int from = rank();
  int64_t left = 1, step = 1;
  for (int axis = out.rank(); axis-- > 0;) {
    while (left % new_shape[axis] != 0) {
      if (shape[--from] == 1) continue;
      if (left == 1) step = strides[from];
      if (strides[from] != step * left) return std::nullopt;
      left *= shape[from];
    }
    out.strides[axis] = step;
    step *= new_shape[axis];
    left /= new_shape[axis];
  }
  return out;
}

Layout Layout::expanded(const Shape& new_shape) const {
  if (shape == new_shape) return *this;
  Layout out{new_shape, new_shape, offset};
  for (int axis = 0, from = rank() - out.rank(); axis < out.rank(); ++axis, ++from)
    out.strides[axis] = from >= 0 && shape[from] == new_shape[axis] ? strides[from] : 0;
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

bool Layout::operator==(const Layout& other) const {
  if (offset != other.offset || shape != other.shape) return false;
  for (int axis = 0; axis < rank(); ++axis)
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  return true;
}

}  // namespace inlay::core
