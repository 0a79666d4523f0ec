// Tensor's further methods that read and write by index. Writes land in the same order on every run.
#pragma once

#include "inlay/methods/forward.h"

#pragma GCC visibility push(default)
namespace inlay::detail::methods {

class Indexed {
 public:
  /// As scatter, but each cell gets the "sum", "prod", "mean", "amax" or "amin" of all that is written to it, and of
  /// its old value if `include_self`. Ties share the gradient. The mean of integers is rounded down.
  Tensor scatter_reduce(int64_t axis, const Tensor& index, const Tensor& source, std::string_view reduce,
                        bool include_self = true, Caller = {}) const;
  Tensor scatter_reduce_(int64_t axis, const Tensor& index, const Tensor& source, std::string_view reduce,
                         bool include_self = true, Caller = {}) const;
  /// The same for whole slices: slice i of the source goes to slice index[i] along the axis.
  Tensor index_reduce(int64_t axis, const Tensor& index, const Tensor& source, std::string_view reduce,
                      bool include_self = true, Caller = {}) const;
  Tensor index_reduce_(int64_t axis, const Tensor& index, const Tensor& source, std::string_view reduce,
                       bool include_self = true, Caller = {}) const;
  Tensor index_add(int64_t axis, const Tensor& index, const Tensor& source, const Scalar& alpha = 1, Caller = {}) const;
  Tensor index_add_(int64_t axis, const Tensor& index, const Tensor& source, const Scalar& alpha = 1,
                    Caller = {}) const;
  /// The last write to a slice wins.
  Tensor index_copy(int64_t axis, const Tensor& index, const Tensor& source, Caller = {}) const;
  Tensor index_copy_(int64_t axis, const Tensor& index, const Tensor& source, Caller = {}) const;
  /// From here on, a negative index counts from the end.
  Tensor index_fill(int64_t axis, const Tensor& index, const Operand& value) const;
  Tensor index_fill_(int64_t axis, const Tensor& index, const Operand& value) const;
  /// The elements at these row-major positions.
  Tensor take(const Tensor& index, Caller = {}) const;
  /// As gather, but the other axes broadcast. With no axis, both tensors are flattened.
  Tensor take_along_dim(const Tensor& index, std::optional<int64_t> axis = {}, Caller = {}) const;
};

}  // namespace inlay::detail::methods
#pragma GCC visibility pop
