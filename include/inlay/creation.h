// Making tensors. Unless said otherwise the result is float32, on the CPU.
#pragma once

#include <functional>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace detail {
Tensor tensor_from(const void* elements, size_t count, DType dtype, const Options& options, Caller caller);
Tensor tensor_from(const std::vector<Scalar>& numbers, DType dtype, const Options& options, Caller caller);

// One that also takes a plain list in braces.
struct OptionalShape : std::optional<Shape> {
  using std::optional<Shape>::optional;
  OptionalShape() = default;
  OptionalShape(const std::optional<Shape>& other) : std::optional<Shape>(other) {}
  OptionalShape(std::initializer_list<AnyInteger> numbers) : std::optional<Shape>(Shape(numbers)) {}

  // The standard's comparisons cannot tell whether this is an optional or a value.
  template <std::derived_from<std::optional<Shape>> Other>
  bool operator==(const Other& other) const {
    return static_cast<const std::optional<Shape>&>(*this) == static_cast<const std::optional<Shape>&>(other);
  }
};
}  // namespace detail

/// From a number or nested braces: bool, int64, float32 or complex64, by the widest kind of number in them.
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

/// Elements with no particular values.
Tensor empty(const Shape& shape, const Options& options = {}, Caller = {});
// Without this, a vector of sizes would find std::empty.
template <std::integral T>
Tensor empty(const std::vector<T>& shape, const Options& options = {}, Caller caller = {}) {
  return empty(Shape(shape), options, caller);
}
Tensor zeros(const Shape& shape, const Options& options = {}, Caller = {});
Tensor ones(const Shape& shape, const Options& options = {}, Caller = {});
/// Filled with a number, in the dtype that tensor(value) would have.
Tensor full(const Shape& shape, const Scalar& value, const Options& options = {}, Caller = {});

/// The _like forms take their shape, and by default their dtype and device, from a tensor.
Tensor empty_like(const Tensor& other, const Options& options = {}, Caller = {});
Tensor zeros_like(const Tensor& other, const Options& options = {}, Caller = {});
Tensor ones_like(const Tensor& other, const Options& options = {}, Caller = {});
Tensor full_like(const Tensor& other, const Scalar& value, const Options& options = {}, Caller = {});

/// From `start` up to but not including `stop`: int64 from integers, else float32.
Tensor arange(const Operand& stop, const Options& options = {});
Tensor arange(const Operand& start, const Operand& stop, const Options& options = {});
Tensor arange(const Operand& start, const Operand& stop, const Operand& step, const Options& options = {});
/// `count` evenly spaced numbers, both ends included.
Tensor linspace(double start, double stop, int64_t count, const Options& options = {}, Caller = {});
/// Ones on the diagonal, zeros elsewhere.
Tensor eye(int64_t size, const Options& options = {}, Caller = {});
Tensor eye(int64_t rows, detail::AnyInteger columns, const Options& options = {}, Caller = {});

struct BlobOptions {
  std::optional<DType> dtype = {};     ///< by default that of the pointer's type
  Device device = {};                  ///< where the pointer points
  detail::OptionalShape strides = {};  ///< in elements, as in {1, 3}; row-major by default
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

/// Joins tensors along an axis that they have (cat) or a new one (stack). cat skips a tensor of shape [0].
Tensor cat(const std::vector<Tensor>& tensors, int64_t axis = 0, Caller = {});
Tensor stack(const std::vector<Tensor>& tensors, int64_t axis = 0, Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
