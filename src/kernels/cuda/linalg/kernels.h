// A GPU's side of kernels/linalg.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaLinalg final : public LinalgKernels {
 public:
  explicit CudaLinalg(Gpu& gpu) : gpu_(gpu) {}

  void lu(const Matrices& a, int* pivots) override;
  void solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) override;
  void solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) override;
  void cholesky(const Matrices& a, int* failures) override;
  void householder(const Matrices& a, std::byte* scales) override;
  void form_q(const Matrices& q, const std::byte* scales, int reflectors) override;
  void eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) override;
  void svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) override;

 private:
  class Turn;

  // Each does the work and says so, if the matrices are small and many enough.
  bool batched_lu(const Matrices& a, int* pivots);
  bool batched_solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots);
  bool batched_solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle);
  bool batched_cholesky(const Matrices& a, int* failures);
  bool batched_householder(const Matrices& a, std::byte* scales);
  bool batched_form_q(const Matrices& q, const std::byte* scales, int reflectors);
  bool batched_eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures);
  bool batched_svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures);

  Gpu& gpu_;
  std::mutex mutex_;
  void* solver_handle_ = nullptr;
  void* solver_defaults_ = nullptr;
  void* blas_handle_ = nullptr;
};

}  // namespace inlay::kernels::cuda
