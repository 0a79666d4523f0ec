// The functions of linalg that PyTorch has as methods too.
#include "inlay/linalg.h"
#include "ops/composing.h"

namespace inlay::detail::methods {

using core::self;

Tensor Products::inverse(Caller caller) const { return linalg::inv(self(this), caller); }
Tensor Products::pinverse(Caller caller) const { return linalg::pinv(self(this), {}, caller); }
Tensor Products::det(Caller caller) const { return linalg::det(self(this), caller); }
Products::SignAndLog Products::slogdet(Caller caller) const { return linalg::slogdet(self(this), caller); }
Tensor Products::cholesky(bool upper, Caller caller) const { return linalg::cholesky(self(this), upper, caller); }
Tensor Products::matrix_power(int64_t exponent, Caller caller) const {
  return linalg::matrix_power(self(this), exponent, caller);
}

}  // namespace inlay::detail::methods
