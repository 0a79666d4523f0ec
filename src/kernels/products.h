// Matrix products.
#pragma once

#include <optional>

#include "kernels/view.h"

namespace inlay::kernels {

// How BLAS can read the last two axes of a view without a copy.
struct Matrix {
  bool transposed;  // whether columns, rather than rows, are consecutive in memory
  int64_t leading;  // the step between them
};

inline std::optional<Matrix> as_matrix(const View& view) {
  const int64_t rows = view.shape[view.rank - 2];
  const int64_t columns = view.shape[view.rank - 1];
  const int64_t row_step = view.strides[view.rank - 2];
  const int64_t column_step = view.strides[view.rank - 1];

  const bool rows_are_runs = columns == 1 || column_step == 1;
  const bool rows_lie_apart = rows == 1 || (row_step >= columns && row_step <= INT32_MAX);
  if (rows_are_runs && rows_lie_apart) return Matrix{false, rows == 1 ? columns : row_step};

  const bool columns_are_runs = rows == 1 || row_step == 1;
  const bool columns_lie_apart = columns == 1 || (column_step >= rows && column_step <= INT32_MAX);
  if (columns_are_runs && columns_lie_apart) return Matrix{true, columns == 1 ? rows : column_step};
  return std::nullopt;
}

class ProductKernels {
 public:
  virtual ~ProductKernels() = default;

  // out[..., m, n] = a[..., m, k] times b[..., k, n], added to `out` if `accumulate`; the batch axes of a and b
  // broadcast to out's. All share one floating or complex dtype, and m, n and k are from 1 to 2^31 - 1. Every matrix
  // passes as_matrix, and out's is not transposed.
  virtual void matmul(const View& out, const View& a, const View& b, bool accumulate) = 0;
};

}  // namespace inlay::kernels
