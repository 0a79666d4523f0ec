// oneDNN's product of bfloat16 matrices. The library is optional, and is loaded at the first product that it suits.
#pragma once

#include <cstdint>

namespace inlay::kernels::cpu {

// As BLAS's row-major gemm, with 'N' or 'T' for each operand. It gives 0 if it succeeds.
using BFloat16Gemm = int (*)(char transpose_a, char transpose_b, int64_t m, int64_t n, int64_t k, float alpha,
                             const void* a, int64_t a_leading, const void* b, int64_t b_leading, float beta, float* out,
                             int64_t out_leading);

// Null if the library is not installed, or cannot run on this processor.
BFloat16Gemm load_bfloat16_gemm();

// Null too unless the processor multiplies bfloat16 itself. Elsewhere oneDNN emulates that, in four times as long as
// OpenBLAS takes on operands widened to float32.
BFloat16Gemm fast_bfloat16_gemm();

// For tests, which run the emulation. Gives what it replaces.
BFloat16Gemm exchange_fast_bfloat16_gemm(BFloat16Gemm gemm);

}  // namespace inlay::kernels::cpu
