// Functions of complex tensors that have no functor of their own. Branch cuts, infinities, NaNs and signed zeros are
// those of C's Annex G. None records anything.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core::complex {

Tensor round(const Tensor& z);
Tensor exp2(const Tensor& z);
Tensor expm1(const Tensor& z);
Tensor log2(const Tensor& z);
Tensor log10(const Tensor& z);
Tensor tan(const Tensor& z);
Tensor asin(const Tensor& z);
Tensor acos(const Tensor& z);
Tensor atan(const Tensor& z);
Tensor sinh(const Tensor& z);
Tensor cosh(const Tensor& z);
Tensor asinh(const Tensor& z);
Tensor acosh(const Tensor& z);
Tensor atanh(const Tensor& z);

}  // namespace inlay::core::complex
