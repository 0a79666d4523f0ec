// Tensor's methods that show or repeat its elements in another shape.
#pragma once

#include "inlay/methods/forward.h"

#pragma GCC visibility push(default)
namespace inlay::detail::methods {

class Shapes {
 public:
  // ---- Views, which can be written through unless they show an element twice ----

  /// As reshape, but an error where that would copy.
  Tensor view(const Shape& shape, Caller = {}) const;
  Tensor view_as(const Tensor& other, Caller = {}) const;
  Tensor reshape_as(const Tensor& other, Caller = {}) const;
  Tensor expand_as(const Tensor& other, Caller = {}) const;
  Tensor broadcast_to(const Shape& shape, Caller = {}) const;
  /// Divides one axis into several. One size may be -1.
  Tensor unflatten(int64_t axis, const Shape& sizes, Caller = {}) const;
  /// The transpose of at most two axes.
  Tensor t(Caller = {}) const;
  /// Moves axes to new places. The others keep their order.
  Tensor movedim(const Axes& from, const Axes& to, Caller = {}) const;
  /// `length` elements along an axis from `start`, which counts from the end if negative.
  Tensor narrow(int64_t axis, int64_t start, int64_t length, Caller = {}) const;
  /// One slice along an axis, without that axis.
  Tensor select(int64_t axis, int64_t index, Caller = {}) const;
  /// At most `count` pieces of one size; the last may be shorter.
  std::vector<Tensor> chunk(int64_t count, int64_t axis = 0, Caller = {}) const;
  /// Drops two axes, and adds their diagonal as the last. A positive offset is above the main one.
  Tensor diagonal(int64_t offset = 0, int64_t rows = 0, int64_t columns = 1, Caller = {}) const;
  /// Windows of `size` along an axis, `step` apart. Their elements make a new last axis.
  Tensor unfold(int64_t axis, int64_t size, int64_t step, Caller = {}) const;

  // ---- Copies ----

  /// Shifts along each axis, and brings back at the start what leaves at the end. With no axes it shifts the flat
  /// tensor.
  Tensor roll(const Axes& shifts, const Axes& axes = {}, Caller = {}) const;
  /// Copies of the whole, so many along each axis. More counts than axes add leading ones; only tile takes fewer.
  Tensor repeat(const Shape& counts, Caller = {}) const;
  Tensor tile(const Shape& counts, Caller = {}) const;
  /// Repeats each slice along an axis, or each element: NumPy's repeat.
  Tensor repeat_interleave(int64_t count, std::optional<int64_t> axis = {}, Caller = {}) const;
  Tensor repeat_interleave(const Tensor& counts, std::optional<int64_t> axis = {}, Caller = {}) const;
  /// A matrix from a vector, or a vector from a matrix.
  Tensor diag(int64_t offset = 0, Caller = {}) const;
  /// Zeros, with the last axis of this tensor as their diagonal.
  Tensor diag_embed(int64_t offset = 0, int64_t rows = -2, int64_t columns = -1, Caller = {}) const;
};

}  // namespace inlay::detail::methods
#pragma GCC visibility pop
