// Products of small float32 matrices, as in attention and in small models. BLAS first copies both operands into blocks
// and clears the result, which at these sizes takes up to half its time.
#pragma once

#include <cstdint>

namespace inlay::kernels::cpu {

struct SmallProduct {
  struct Factor {
    const float* data;
    int64_t row_step;
    int64_t column_step;
  };

  float* out;
  int64_t out_step;
  Factor a;
  Factor b;
  int64_t m;
  int64_t n;
  int64_t k;
  bool accumulate;
};

// False on a processor with no vectors.
bool has_small_kernel();
// False too where BLAS is faster.
bool suits_small_kernel(int64_t m, int64_t n, int64_t k);
void multiply_small(const SmallProduct& product);

}  // namespace inlay::kernels::cpu
