#include "ops/linalg/matrices.h"

#include "inlay/creation.h"

namespace inlay::core {

Tensor checked_matrices(const Tensor& a) {
  if (a.dim() < 2) fail("needs a matrix or a batch of them, but the shape is {}", a.shape());
  require_inexact(a);
  if (std::max(a.size(-2), a.size(-1)) > INT32_MAX) fail("a matrix of shape {} is too long for LAPACK", a.shape());
  return widened(a);
}

Tensor checked_square(const Tensor& a) {
  if (a.dim() >= 2 && a.size(-2) != a.size(-1)) fail("the matrices must be square, but the shape is {}", a.shape());
  return checked_matrices(a);
}

Tensor identity_like(const Tensor& a) { return eye(a.size(-1), {a.dtype(), a.device()}).expand(a.shape()); }

ColumnMajor::operator kernels::Matrices() const {
  const Impl& all = impl(columns_);
  const int64_t rows = columns_.size(-1);
  const int64_t columns = columns_.size(-2);
  const int64_t step = all.layout.is_row_major() ? rows * columns : 0;
  return {all.view().data,          all.dtype, product(batch_of(columns_)), step, static_cast<int>(rows),
          static_cast<int>(columns)};
}

ColumnMajor ColumnMajor::repeated_for(const Shape& batch) const {
  ColumnMajor all;
  all.columns_ = columns_.expand(joined(batch, {columns_.size(-2), columns_.size(-1)}));
  if (product(batch_of(columns_)) > 1) all.columns_ = all.columns_.contiguous();
  return all;
}

Tensor list_for(const Tensor& a, int64_t length, DType dtype) {
  return zeros(joined(batch_of(a), {length}), {dtype, a.device()});
}

Tensor only_finite(const Tensor& a) {
  const Unrecorded unrecorded;
  const Tensor is_sound = a.isfinite().all({-2, -1}, true);
  require_none(~is_sound, "matrix {} has a NaN or an infinity");
  return is_cpu(a.device()) ? a : a.where(is_sound, 0);
}

}  // namespace inlay::core
