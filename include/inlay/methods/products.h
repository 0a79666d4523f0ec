// Tensor's methods for products and linear algebra. <inlay/linalg.h> documents those that it has too.
#pragma once

#include "inlay/methods/forward.h"

#pragma GCC visibility push(default)
namespace inlay::detail::methods {

class Products {
 public:
  struct SignAndLog;

  Tensor matmul(const Tensor& other, Caller = {}) const;
  /// matmul of just two vectors, a matrix and a vector, two matrices, or two batches of them.
  Tensor dot(const Tensor& other, Caller = {}) const;
  Tensor mv(const Tensor& other, Caller = {}) const;
  Tensor mm(const Tensor& other, Caller = {}) const;
  Tensor bmm(const Tensor& other, Caller = {}) const;
  /// Each element of this vector times each of another.
  Tensor outer(const Tensor& other, Caller = {}) const;
  /// Without an axis, the first of size 3.
  Tensor cross(const Tensor& other, std::optional<int64_t> axis = {}, Caller = {}) const;
  /// The transpose of the last two axes, conjugated.
  Tensor adjoint(Caller = {}) const;

  Tensor inverse(Caller = {}) const;
  Tensor pinverse(Caller = {}) const;
  Tensor det(Caller = {}) const;
  SignAndLog slogdet(Caller = {}) const;
  Tensor cholesky(bool upper = false, Caller = {}) const;
  Tensor matrix_power(int64_t exponent, Caller = {}) const;
};

}  // namespace inlay::detail::methods
#pragma GCC visibility pop
