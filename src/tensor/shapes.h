// The rules of shapes and axes.
#pragma once

#include <cstdint>

#include "inlay/shape.h"

namespace inlay::core {

// Sizes, strides and byte counts stay below this, so that their sums and differences cannot overflow.
inline constexpr int64_t max_bytes = int64_t{1} << 62;

inline int rank_of(const Shape& shape) { return static_cast<int>(shape.size()); }

inline int64_t product(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

// The product of a shape that came from the user: refuses a negative size, or more than max_bytes in all.
int64_t checked_numel(const Shape& shape, DType dtype);

// The axes from `first` up to `last`.
inline Shape subshape(const Shape& shape, int first, int last) {
  return Shape(shape.begin() + first, shape.begin() + last);
}
// `shape` with `count` axes from `first` replaced by `middle`.
Shape splice(const Shape& shape, int first, int count, const Shape& middle);
// `shape` with 1s before it, up to `rank` axes.
Shape padded_to(const Shape& shape, int rank);
Shape joined(const Shape& first, const Shape& second);
Shape repeated(int64_t value, int times);

bool can_broadcast(const Shape& a, const Shape& b);
Shape broadcast_shapes(const Shape& a, const Shape& b);
inline bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  const int64_t* wanted = to.end() - from.size();
  for (const int64_t size : from) {
    if (size != *wanted && size != 1) return false;
    ++wanted;
  }
  return true;
}

// An axis counted from the start. As in PyTorch, a 0-d tensor answers to 0 and -1.
int wrap_axis(int64_t axis, int rank);

// One bit per axis.
struct AxisSet {
  uint32_t bits = 0;
  bool contains(int axis) const { return (bits >> axis & 1) != 0; }
};
// Every axis if the list is empty. Refuses an axis that is named twice.
AxisSet axis_set(const Shape& axes, int rank);
// Those axes in a list, which is empty for a 0-d tensor.
Shape axis_list(AxisSet axes, int rank);
// The shape with those axes set to 1, or dropped.
Shape reduced_shape(const Shape& shape, AxisSet axes, bool keepdim);

}  // namespace inlay::core
