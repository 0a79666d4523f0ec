// Where a tensor's elements lie in its storage.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "kernels/view.h"
#include "tensor/shapes.h"

namespace inlay::core {

// From `begin` up to but not including `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  bool empty() const { return begin >= end; }
  bool meets(Interval other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
};

// Strides and the offset count elements.
struct Layout {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  static Layout row_major(const Shape& shape) {
    Layout layout;
    layout.set_row_major(shape);
    return layout;
  }
  void set_row_major(const Shape& sizes) {
    shape = sizes;
    strides = sizes;
    if (!sizes.empty()) kernels::write_row_major_strides(&strides[0], sizes.begin(), rank_of(sizes));
  }

  int rank() const { return rank_of(shape); }
  int64_t numel() const { return product(shape); }
  void add_axis(int64_t size, int64_t stride) {
    shape.push_back(size);
    strides.push_back(stride);
  }

  // These are on the path of every op, so they go round the range checks of Shape's subscript.
  bool is_row_major() const {
    const int64_t* size = shape.begin();
    const int64_t* stride = strides.begin();
    int64_t expected = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      if (stride[axis] != expected && size[axis] != 1) return numel() == 0;
      expected *= size[axis];
    }
    return true;
  }
  // From the lowest offset in use to just past the highest.
  Interval extent() const {
    const int64_t* size = shape.begin();
    const int64_t* stride = strides.begin();
    Interval span{offset, offset + 1};
    for (int axis = 0; axis < rank(); ++axis) {
      if (size[axis] == 0) return {};
      const int64_t reach = (size[axis] - 1) * stride[axis];
      span.begin += std::min<int64_t>(reach, 0);
      span.end += std::max<int64_t>(reach, 0);
    }
    return span;
  }
  // Whether both visit the same offsets in the same order.
  bool operator==(const Layout& other) const {
    if (offset != other.offset || shape != other.shape) return false;
    for (int axis = 0; axis < rank(); ++axis) {
      if (strides.begin()[axis] != other.strides.begin()[axis] && shape.begin()[axis] > 1) return false;
    }
    return true;
  }

  // Whether two indices may name one element. Exact for any view of a dense tensor; cautious for strides from outside.
  bool may_overlap_itself() const { return !is_row_major() && has_tangled_axes(); }
  // The same elements under another shape of the same size, if strides can express that.
  std::optional<Layout> reshaped(const Shape& new_shape) const;
  // Repeated to a shape that this one broadcasts to.
  Layout expanded(const Shape& new_shape) const;
  // Each repeated axis cut to size 1.
  Layout without_repeats() const;
  // `length` elements along an axis, from `start`.
  Layout narrowed(int axis, int64_t start, int64_t length) const;

 private:
  bool has_tangled_axes() const;
};

}  // namespace inlay::core
