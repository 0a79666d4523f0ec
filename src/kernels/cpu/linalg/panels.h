// Factorisations of large matrices, on all threads. The columns are cut into panels by the shape alone, and each call
// of LAPACK is about one panel, so the thread count changes no bit. Each function is as its kernel in kernels/linalg.h.
#pragma once

#include "kernels/linalg.h"

namespace inlay::kernels::cpu {

inline bool suits_panels(const Matrices& a) { return a.shorter_side() >= 128; }

void lu_by_panels(const Matrices& a, int* pivots);
void cholesky_by_panels(const Matrices& a, int* failures);
void householder_by_panels(const Matrices& a, std::byte* scales);
void form_q_by_panels(const Matrices& q, const std::byte* scales, int reflectors);

}  // namespace inlay::kernels::cpu
