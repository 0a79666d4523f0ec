// The CPU's side of kernels/linalg.h.
#pragma once

#include "kernels/linalg.h"

namespace inlay::kernels::cpu {

class CpuLinalg final : public LinalgKernels {
 public:
  void lu(const Matrices& a, int* pivots) override;
  void solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) override;
  bool find_singular(bool* out, const Matrices& lu) override;
  void solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) override;
  void cholesky(const Matrices& a, int* failures) override;
  void householder(const Matrices& a, std::byte* scales) override;
  void form_q(const Matrices& q, const std::byte* scales, int reflectors) override;
  void eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) override;
  bool eig(const Matrices& a, std::byte* values, const Matrices* vectors, int* failures) override;
  void svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) override;
};

}  // namespace inlay::kernels::cpu
