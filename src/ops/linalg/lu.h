// The LU factorisation, which solve and the determinants share. It records nothing.
#pragma once

#include "ops/linalg/matrices.h"

namespace inlay::core {

// Whether a pivot of these factors is no larger than the rounding error of the subtractions that gave it. No scaling
// changes that.
Tensor has_lost_pivot(const Tensor& factors);

class Lu {
 public:
  explicit Lu(const Tensor& a);

  Tensor solve(const Tensor& b) const;
  Tensor transposed_inverse() const;
  // Numbers along a last axis, whose product is the determinant but for sign_of_exchanges().
  Tensor factors_of_determinant() const;
  // 1 or -1, by the number of rows that were exchanged.
  Tensor sign_of_exchanges() const;
  Tensor is_singular() const { return has_lost_pivot(factors_.view()); }

 private:
  // Those of U.
  Tensor pivots() const { return factors_.view().diagonal(0, -2, -1); }

  Scaling rows_;
  ColumnMajor factors_;
  Tensor exchanges_;
};

}  // namespace inlay::core
