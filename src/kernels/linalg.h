// Factorisations, as LAPACK has them. Each works in place on a batch of matrices that is not empty, in float32, float64
// or a complex dtype. Lists that go with a batch have one range for each matrix, with no gaps.
#pragma once

#include "kernels/view.h"

namespace inlay::kernels {

// Each is column-major, with no gaps.
struct Matrices {
  std::byte* at(int64_t index) const { return data + index * step * element_size(dtype); }
  std::byte* at(int64_t index, int64_t row, int64_t column) const {
    return at(index) + (column * rows + row) * element_size(dtype);
  }
  int shorter_side() const { return rows < columns ? rows : columns; }

  std::byte* data;
  DType dtype;
  int64_t count;
  int64_t step;  // in elements; it may be 0 for one that is only read
  int rows;
  int columns;
};

struct Triangle {
  bool is_upper;  // as it lies in memory
  bool has_unit_diagonal;
  bool is_transposed = false;
};

// The letter that starts the name of a routine for this dtype.
constexpr char routine_letter(DType dtype) {
  if (is_complex(dtype)) return dtype == complex64 ? 'c' : 'z';
  return dtype == float32 ? 's' : 'd';
}

// `failures` gets a number for each matrix, which is 0 if all went well.
class LinalgKernels {
 public:
  virtual ~LinalgKernels() = default;

  // getrf, with as many pivots as the shorter side; and getrs. A singular matrix leaves a zero on the diagonal.
  virtual void lu(const Matrices& a, int* pivots) = 0;
  virtual void solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) = 0;
  // Optional. Whether each of the factors that `lu` left is singular, as Lu::is_singular has it.
  virtual bool find_singular(bool* /*out*/, const Matrices& /*lu*/) { return false; }
  // trsm: b = the inverse of the triangle, or of its transpose, times b.
  virtual void solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) = 0;
  // potrf, of the lower triangle.
  virtual void cholesky(const Matrices& a, int* failures) = 0;
  // geqrf; and orgqr, for matrices whose first columns hold so many of its reflectors.
  virtual void householder(const Matrices& a, std::byte* scales) = 0;
  virtual void form_q(const Matrices& q, const std::byte* scales, int reflectors) = 0;
  // syevd, of the lower triangle. The values are real.
  virtual void eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) = 0;
  // Optional, and where it is declined the CPU does the work. geev, which destroys the matrices. The values and the
  // vectors are complex, and each vector has length 1 and a largest element that is real.
  virtual bool eig(const Matrices& /*a*/, std::byte* /*values*/, const Matrices* /*vectors*/, int* /*failures*/) {
    return false;
  }
  // For matrices that are not wide, which it destroys. `u` has as many columns as they have, or else is square. Both
  // kinds of vector are wanted, or neither.
  virtual void svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) = 0;
};

}  // namespace inlay::kernels
