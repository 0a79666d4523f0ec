// Solving, for other ops and their gradients.
#pragma once

#include "ops/linalg/matrices.h"

namespace inlay::core {

// The x for which a x = b, where the batches broadcast. These record, and do not look for a singular matrix.
Tensor solved(const Tensor& a, const Tensor& b);
Tensor solved_triangular(const Tensor& a, const Tensor& b, kernels::Triangle triangle);

// What an op was given as b, checked against a. They are vectors or matrices.
class RightSides {
 public:
  RightSides(const Tensor& a, const Tensor& b);

  const Tensor& matrices() const { return matrices_; }
  Tensor like_them(const Tensor& solution) const { return are_vectors_ ? solution.squeeze(-1) : solution; }

 private:
  bool are_vectors_;
  Tensor matrices_;
};

}  // namespace inlay::core
