// Making tensors of given values, or on memory that other code owns.
#pragma once

#include <functional>
#include <vector>

#include "inlay/constants.h"
#include "inlay/movement.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace detail {
Tensor tensor_from(const void* elements, size_t count, DType dtype, const Options& options, Caller caller);
Tensor tensor_from(const std::vector<Scalar>& numbers, DType dtype, const Options& options, Caller caller);

// One or more integers in braces. A Shape would also take {}, which stands for the default options.
struct StrideList {
  template <Integer... T>
  requires(sizeof...(T) > 0) StrideList(T... numbers) : strides{AnyInteger(numbers)...} {}

  Shape strides;
};
}  // namespace detail

/// From a number or nested braces: bool, int64, or the default floating or complex dtype, by the widest kind of number.
Tensor tensor(const Literal& values, const Options& options = {}, Caller = {});
/// A 1-D copy of a vector, in T's dtype.
template <detail::Number T>
Tensor tensor(const std::vector<T>& values, const Options& options = {}, Caller caller = {}) {
  if constexpr (detail::Element<T> && !std::is_same_v<T, bool>) {
    return detail::tensor_from(values.data(), values.size(), detail::dtype_of<T>(), options, caller);
  } else {
    return detail::tensor_from(std::vector<Scalar>(values.begin(), values.end()), detail::dtype_of<T>(), options,
                               caller);
  }
}

/// tensor({1, 2}, float64).
template <class Values = Literal, std::same_as<DType> T>
Tensor tensor(const Values& values, T dtype, Caller caller = {}) {
  return tensor(values, Options{dtype}, caller);
}

// Without this, a vector of sizes would find std::empty.
template <std::integral T>
Tensor empty(const std::vector<T>& shape, const Options& options = {}, Caller caller = {}) {
  return empty(Shape(shape), options, caller);
}

struct BlobOptions {
  std::optional<DType> dtype = {};     ///< by default that of the pointer's type
  Device device = {};                  ///< where the pointer points
  Shape strides = {};                  ///< in elements, as in {1, 3}; row-major by default
  std::function<void()> deleter = {};  ///< called once, when the last tensor on this memory is gone
  bool read_only = false;              ///< refuse every write; a pointer to const implies it
};
/// A tensor on memory that other code owns. A bool there is true unless 0. If it throws, the deleter is not called.
Tensor from_blob(void* data, const Shape& shape, const BlobOptions& options, Caller = {});
template <detail::Element T>
Tensor from_blob(T* data, const Shape& shape, BlobOptions options = {}, Caller caller = {}) {
  using Plain = std::remove_const_t<T>;
  options.dtype = options.dtype.value_or(detail::dtype_of<Plain>());
  if (std::is_const_v<T>) options.read_only = true;
  return from_blob(static_cast<void*>(const_cast<Plain*>(data)), shape, options, caller);
}
/// For a pointer to const whose type names no dtype, such as const void.
template <class T>
requires(!detail::Element<const T>) Tensor
    from_blob(const T* data, const Shape& shape, BlobOptions options, Caller caller = {}) {
  options.read_only = true;
  return from_blob(static_cast<void*>(const_cast<T*>(data)), shape, options, caller);
}
/// With the strides in libtorch's place for them: from_blob(data, {2, 3}, {1, 2}).
template <class T>
Tensor from_blob(T* data, const Shape& shape, const detail::StrideList& strides, BlobOptions options = {},
                 Caller caller = {}) {
  options.strides = strides.strides;
  return from_blob(data, shape, options, caller);
}

}  // namespace inlay
#pragma GCC visibility pop
