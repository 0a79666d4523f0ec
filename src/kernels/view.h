// A tensor as kernels see it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "inlay/dtype.h"
#include "inlay/shape.h"

namespace inlay::kernels {

// Borrows its shape and strides, which live on the host. `data` is the element at index (0, 0, ...), and is aligned
// to the element size (for complex dtypes, only to that of one part). Strides count elements, and may be zero or
// negative.
//
// Note [Bool bytes]. Any byte but 0 is true, as in NumPy: other code may write 255 into shared memory at any time. So a
// kernel never reads an element as a C++ bool; it uses `load_element`, or compares the byte with 0. What it computes is
// 0 or 1, and what it only moves may keep its byte.
struct View {
  std::byte* data = nullptr;
  DType dtype = float32;
  int rank = 0;
  const int64_t* shape = nullptr;
  const int64_t* strides = nullptr;
  // A single element in host memory, valid only during the call: a GPU passes it by value.
  bool immediate = false;

  int64_t width() const { return element_size(dtype); }
  int64_t numel() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
    return count;
  }
  // The stride along an axis, counted from 1 at the right, of a shape that this view broadcasts to.
  int64_t broadcast_stride(int from_end) const {
    const int axis = rank - from_end;
    return axis >= 0 && shape[axis] != 1 ? strides[axis] : 0;
  }
  // The axes from `first` up to `last`.
  View axes(int first, int last) const {
    return {data, dtype, last - first, shape + first, strides + first, immediate};
  }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// Axes of size 0 count as 1, so that no stride is 0.
inline void write_row_major_strides(int64_t* strides, const int64_t* shape, int rank) {
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis] > 1 ? shape[axis] : 1;
  }
}

}  // namespace inlay::kernels
