#include "tensor/shapes.h"

#include <algorithm>

#include "tensor/scope.h"

namespace inlay {

size_t Shape::place_from_end(int64_t i) const {
  if (i >= 0 || i < -std::ssize(*this)) core::fail<IndexError>("the shape {} has no axis {}", *this, i);
  return size_ + i;
}

void Shape::grow() {
  if (size_ == max_rank) core::fail("a tensor can have at most {} axes", max_rank);
  if (data_ != inline_) return;
  data_ = new int64_t[max_rank];
  std::copy_n(inline_, inline_capacity, data_);
}

Shape& Shape::assign_long(const Shape& other) {
  if (data_ == inline_) data_ = new int64_t[max_rank];
  size_ = other.size_;
  std::copy_n(other.data_, size_, data_);
  return *this;
}

namespace core {

int64_t checked_numel(const Shape& shape, DType dtype) {
  int64_t count = 1;
  int64_t bytes = element_size(dtype);  // leaves out sizes of 0, since the strides must not overflow either
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", shape);
    if (size > 1 && (__builtin_mul_overflow(bytes, size, &bytes) || bytes >= max_bytes))
      fail("the shape {} is too large: a tensor must span less than 2^62 bytes", shape);
    count *= size;
  }
  return count;
}

Shape splice(const Shape& shape, int first, int count, const Shape& middle) {
  Shape out;
  for (int axis = 0; axis < first; ++axis) out.push_back(shape[axis]);
  for (const int64_t size : middle) out.push_back(size);
  for (int axis = first + count; axis < rank_of(shape); ++axis) out.push_back(shape[axis]);
  return out;
}

Shape padded_to(const Shape& shape, int rank) { return joined(repeated(1, rank - rank_of(shape)), shape); }

Shape joined(const Shape& first, const Shape& second) {
  Shape out = first;
  for (const int64_t size : second) out.push_back(size);
  return out;
}

Shape repeated(int64_t value, int times) {
  Shape out;
  for (int i = 0; i < times; ++i) out.push_back(value);
  return out;
}

bool can_broadcast(const Shape& a, const Shape& b) {
  const auto fits = [](int64_t one, int64_t other) { return one == other || one == 1 || other == 1; };
  const int shared = std::min(rank_of(a), rank_of(b));
  return std::equal(a.end() - shared, a.end(), b.end() - shared, fits);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (b.empty() || a == b) return a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape out = a.size() < b.size() ? b : a;
  for (int from = 0; from < rank_of(shorter); ++from) {
    const int to = from + rank_of(out) - rank_of(shorter);
    if (shorter[from] == out[to] || shorter[from] == 1) continue;
    if (out[to] != 1) fail("the shapes {} and {} do not broadcast", a, b);
    out[to] = shorter[from];
  }
  return out;
}

int wrap_axis(int64_t axis, int rank) {
  const int span = std::max(rank, 1);
  if (axis < -span || axis >= span)
    fail<IndexError>("axis {} is out of range; it must be from {} to {}", axis, -span, span - 1);
  return static_cast<int>(axis < 0 ? axis + span : axis);
}

AxisSet axis_set(const Shape& axes, int rank) {
  AxisSet set{axes.empty() ? (1U << rank) - 1 : 0};
  for (const int64_t given : axes) {
    const int axis = wrap_axis(given, rank);
    if (set.contains(axis)) fail("axis {} is named twice in {}", axis, axes);
    set.bits |= 1U << axis;
  }
  return set;
}

Shape axis_list(AxisSet axes, int rank) {
  Shape out;
  for (int axis = 0; axis < rank; ++axis)
    if (axes.contains(axis)) out.push_back(axis);
  return out;
}

Shape reduced_shape(const Shape& shape, AxisSet axes, bool keepdim) {
  Shape out;
  for (int axis = 0; axis < rank_of(shape); ++axis) {
    if (!axes.contains(axis)) {
      out.push_back(shape[axis]);
    } else if (keepdim) {
      out.push_back(1);
    }
  }
  return out;
}

}  // namespace core
}  // namespace inlay
