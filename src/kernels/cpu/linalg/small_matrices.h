// Real matrices so small that a call of LAPACK costs many times their arithmetic. Each function is as its kernel in
// kernels/linalg.h.
#pragma once

#include "kernels/linalg.h"

namespace inlay::kernels::cpu {

inline bool is_small(const Matrices& a) { return a.rows <= 8 && !is_complex(a.dtype); }

void small_lu(const Matrices& a, int* pivots);
void small_solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots);

}  // namespace inlay::kernels::cpu
