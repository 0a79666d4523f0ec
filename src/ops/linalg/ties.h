// Note [Ties]. A change of a matrix turns two of its vectors towards each other, by an amount over the gap between
// their values. A smooth function of the matrix, such as its root, pulls on both so that the numerator vanishes with
// the gap. The quotient then has a limit that the rule cannot know, and just short of a tie it is rounding error over
// rounding error. So the rule estimates its own error, and a matrix for which that is too large gets a gradient of NaN.
// A tie between vectors that the loss does not use does no harm.
#pragma once

#include "ops/linalg/matrices.h"

namespace inlay::core {

class Ties {
 public:
  // From the values, and the gradients of those and of the vectors, as columns. The first and the last gradient may be
  // undefined.
  Ties(const Tensor& values, const Tensor& for_values, const Tensor& for_vectors, const Tensor& for_other_vectors);

  // x[i][j] / (values[j] - values[i]) off the diagonal, and 0 on it. There x is the pull on the phase of a vector.
  Tensor over_differences(const Tensor& x);
  // x[i][j] / (values[j] + values[i]), and unless asked 0 on the diagonal.
  Tensor over_sums(const Tensor& x, bool has_diagonal);
  // x[i][j] / values[j].
  Tensor over_values(const Tensor& x);
  // For each matrix, if any of its elements is set.
  void spoil_where(const Tensor& mask);

  // The gradient that those quotients went into, or NaN.
  Tensor judged(const Tensor& gradient) const;

 private:
  Tensor over_pairs(const Tensor& x, const Tensor& gaps);
  Tensor over(const Tensor& x, const Tensor& gaps, const Tensor& pulls, const Tensor& is_used);

  // Each has a row for each matrix.
  Tensor values_;
  Tensor pulls_;  // the length of each vector's gradient
  Tensor is_used_;
  Tensor is_diagonal_;
  // And these one number.
  Tensor largest_;
  Tensor error_;
  Tensor error_of_slope_;
};

}  // namespace inlay::core
