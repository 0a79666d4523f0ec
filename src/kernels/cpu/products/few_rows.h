// Products of a few rows with a large matrix, as in decoding with a language model. They take as long as reading the
// matrix does, so it is read once, where it lies and in its own dtype. BLAS would first copy it into blocks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "inlay/dtype.h"

namespace inlay::kernels::cpu {

// out[m, n] = rows[m, k] times matrix[k, n]. Steps count elements.
struct FewRowsProduct {
  static constexpr int64_t most_rows = 8;

  float* out;
  int64_t out_row_step;
  int64_t out_column_step;
  const float* rows;  // the elements of each are consecutive
  int64_t row_step;
  const std::byte* matrix;
  DType dtype;         // of the matrix: float32 or a half type
  bool is_transposed;  // whether its columns, rather than its rows, are consecutive
  int64_t leading;     // the step between them
  int64_t m;
  int64_t n;
  int64_t k;
  bool accumulate;
};

// False on a processor with no vectors.
bool has_few_rows_kernel();
void multiply_few_rows(const FewRowsProduct& product);

}  // namespace inlay::kernels::cpu
