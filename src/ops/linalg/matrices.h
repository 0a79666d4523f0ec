// What the ops of linear algebra share. Only those that say so record anything.
#pragma once

#include <cmath>

#include "kernels/linalg.h"
#include "ops/composing.h"
#include "ops/reduction/scaling.h"

namespace inlay::core {

// The matrices that an op was given, checked, and in float32 if they are in a half type. This records.
Tensor checked_matrices(const Tensor& a);
Tensor checked_square(const Tensor& a);

inline Shape batch_of(const Tensor& a) { return subshape(a.shape(), 0, impl(a).rank() - 2); }
inline int64_t shorter_side(const Tensor& a) { return std::min(a.size(-2), a.size(-1)); }
// Identity matrices like these square ones, as an expanded view.
Tensor identity_like(const Tensor& a);
// A result that was computed in float32, in the dtype of the op's input or in its real counterpart. This records.
inline Tensor narrowed(const Tensor& result, const Tensor& input) {
  return is_half(input.dtype()) ? result.to(input.dtype()) : result;
}

// A batch in new memory, column by column, for a kernel to work on.
class ColumnMajor {
 public:
  explicit ColumnMajor(const Tensor& a) : columns_(a.detach().transpose().clone()) {}
  ColumnMajor(const Shape& batch, int64_t rows, int64_t columns, const Tensor& like)
      : columns_(allocate(joined(batch, {columns, rows}), like.dtype(), like.device())) {}

  // For a kernel that only reads it. It is not copied if it lies so already.
  static ColumnMajor borrowed(const Tensor& a);

  bool is_empty() const { return columns_.numel() == 0; }
  kernels::LinalgKernels& kernels() const { return impl(columns_).backend().linalg(); }
  operator kernels::Matrices() const;
  // For a kernel that only reads it: with its batch broadcast, which copies only if it must.
  ColumnMajor repeated_for(const Shape& batch) const;

  Tensor view() const { return columns_.transpose(); }
  Tensor row_major() const { return view().contiguous().detach(); }

 private:
  ColumnMajor() = default;

  Tensor columns_;
};

// Room for so many numbers for each matrix of a batch.
Tensor list_for(const Tensor& a, int64_t length, DType dtype);

// LAPACK may never finish on a NaN or an infinity, so those are an error. A GPU, which throws it later, gets zeros.
Tensor only_finite(const Tensor& a);

// For an op that reads the lower triangle though its caller named none: refuses, with that message, a matrix whose
// upper triangle is plainly neither the mirror of that nor zero. `given` is the dtype in which it was rounded.
void require_mirror_or_zero(const Tensor& a, DType given, const char* message);

// LAPACK counts its working memory in 32 bits. These refuse matrices whose vectors would need more, and need no memory.
void require_room_for_eigenvectors(const Tensor& a);
void require_room_for_singular_vectors(const Tensor& a, int64_t longer_side);

// For gradients that rounding has made unknowable, which must not be finite. The first gives NaN under the mask, and
// the second gives x, with a derivative of NaN there. These record.
Tensor unknown_where(const Tensor& x, const Tensor& mask);
Tensor with_unknown_slope_where(const Tensor& x, const Tensor& mask);
// x, with an infinite derivative under the mask. See Note [Singular points]. This records.
Tensor with_poles_where(const Tensor& x, const Tensor& mask);
// x, with 0 for each infinity and NaN in a column or a matrix that is masked out: `grad` is 0 all along those axes.
Tensor finite_if_masked(const Tensor& x, const Tensor& grad, const Axes& axes);

inline double epsilon_of(DType dtype) { return std::ldexp(1.0, 1 - digits_of(real_dtype(dtype))); }

}  // namespace inlay::core
