// Kernels that sort and search along rows. Views are row-major matrices that are not empty, in one dtype: int32, int64,
// float32 or float64.
#pragma once

#include <limits>

#include "kernels/number.h"
#include "kernels/view.h"

namespace inlay::kernels {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// An unsigned integer in the same order. Every NaN has the highest, and both zeros the same.
template <class T>
INLAY_HD SortKey<T> sort_key(T x) {
  using Key = SortKey<T>;
  constexpr Key top_bit = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(x) ^ top_bit;
  } else {
    const Key bits = bit_cast<Key>(x);
    const Key size = bits & ~top_bit;
    const Key ones_if_negative = -(bits >> (8 * sizeof(T) - 1));  // a branch on the sign could not be foreseen
    const Key of_number = top_bit + ((size ^ ones_if_negative) - ones_if_negative);
    return size > bit_cast<Key>(std::numeric_limits<T>::infinity()) ? ~Key{} : of_number;
  }
}

// Calls f with a value of the element type.
template <class F>
void with_sorted_type(DType dtype, const F& f) {
  switch (dtype) {
    case int32: f(int32_t{}); break;
    case int64: f(int64_t{}); break;
    case float32: f(float{}); break;
    default: f(double{});
  }
}

class OrderKernels {
 public:
  virtual ~OrderKernels() = default;

  // Of each row of `in` as a stable sort would leave it, as many elements from `first` as a row of `values` holds.
  // `indices` gets the place that each came from.
  virtual void sort(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) = 0;
  // For each of the values, how many in its row of `sorted` are below it, or with `right` are not above it.
  virtual void search(int64_t* out, const View& sorted, const View& values, bool right) = 0;
};

}  // namespace inlay::kernels
