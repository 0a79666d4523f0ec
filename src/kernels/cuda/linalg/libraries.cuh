// Calling cuSOLVER and cuBLAS. A routine has the same form in every dtype but for what its pointers point to, so each
// is called as its float32 form is declared.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>

#include <algorithm>
#include <cctype>

#include "kernels/cuda/linalg/kernels.h"
#include "kernels/number.h"
#include "kernels/shared_library.h"

namespace inlay::kernels::cuda {

inline const SharedLibrary& solver_library() {
  static const SharedLibrary library("cusolver", CUSOLVER_VER_MAJOR);
  return library;
}

inline const SharedLibrary& blas_library() {
  static const SharedLibrary library("cublas", CUBLAS_VER_MAJOR);
  return library;
}

inline void check_solver(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) throw OutOfMemoryError("out of memory in cuSOLVER");
  if (status != CUSOLVER_STATUS_SUCCESS) throw Error("cuSOLVER failed, with status " + std::to_string(status));
}

inline void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemoryError("out of memory in cuBLAS");
  if (status != CUBLAS_STATUS_SUCCESS) throw Error("cuBLAS failed, with status " + std::to_string(status));
}

inline std::string letter_of(DType dtype) { return {static_cast<char>(std::toupper(routine_letter(dtype)))}; }

template <class Function>
Function* routine(DType dtype, const std::string& name) {
  return solver_library().find<Function>("cusolverDn" + letter_of(dtype) + name);
}

template <class Function>
Function* blas_routine(DType dtype, const std::string& name) {
  return blas_library().find<Function>("cublas" + letter_of(dtype) + name);
}

inline float* floats(std::byte* data) { return reinterpret_cast<float*>(data); }
inline const float* floats(const std::byte* data) { return reinterpret_cast<const float*>(data); }

// Calls f with a value of a matrix's element type.
template <class F>
void with_matrix_type(DType dtype, const F& f) {
  with_type(dtype, [&]<class T>(T tag) {
    if constexpr (std::is_floating_point_v<T> || is_complex_v<T>) f(tag);
  });
}

template <class T>
__device__ T conjugate(T x) {
  if constexpr (is_complex_v<T>) x.im = -x.im;
  return x;
}

// What trsm is told of a triangle, with its factor of 1.
struct TriangleOptions {
  TriangleOptions(Triangle triangle, DType dtype)
      : fill(triangle.is_upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER),
        form(triangle.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N),
        diagonal(triangle.has_unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT) {
    store_as(one, dtype, 1);
  }

  cublasFillMode_t fill;
  cublasOperation_t form;
  cublasDiagType_t diagonal;
  alignas(16) std::byte one[16] = {};
};

// A routine's working memory, and somewhere for it to say what the caller has no need to know.
class Workspace {
 public:
  Workspace(Gpu& gpu, DType dtype, int elements)
      : work_(gpu, (unless_wrapped(elements) + 1) * element_size(dtype)), info_(gpu, 1) {}

  float* work() const { return floats(work_.data()); }
  int* info() const { return info_.data(); }

 private:
  static int64_t unless_wrapped(int elements) {
    if (elements < 0) throw Error("the matrix is too large for cuSOLVER, which counts its working memory in 32 bits");
    return elements;
  }

  Scratch<std::byte> work_;
  Scratch<int> info_;
};

// One thread's use of the handles, which work in the default stream.
class CudaLinalg::Turn {
 public:
  explicit Turn(CudaLinalg& owner) : owner_(owner), here_(owner.gpu_.context()), lock_(owner.mutex_) {}

  cusolverDnHandle_t solver() const {
    if (owner_.solver_handle_ == nullptr) {
      cusolverDnHandle_t handle = nullptr;
      check_solver(solver_library().find<decltype(cusolverDnCreate)>("cusolverDnCreate")(&handle));
      owner_.solver_handle_ = handle;
    }
    return static_cast<cusolverDnHandle_t>(owner_.solver_handle_);
  }

  cusolverDnParams_t defaults() const {
    if (owner_.solver_defaults_ == nullptr) {
      cusolverDnParams_t params = nullptr;
      check_solver(solver_library().find<decltype(cusolverDnCreateParams)>("cusolverDnCreateParams")(&params));
      owner_.solver_defaults_ = params;
    }
    return static_cast<cusolverDnParams_t>(owner_.solver_defaults_);
  }

  cublasHandle_t blas() const {
    if (owner_.blas_handle_ == nullptr) {
      cublasHandle_t handle = nullptr;
      check_blas(blas_library().find<decltype(cublasCreate_v2)>("cublasCreate_v2")(&handle));
      owner_.blas_handle_ = handle;
    }
    return static_cast<cublasHandle_t>(owner_.blas_handle_);
  }

  template <class Body>
  void for_each(const Matrices& batch, const Body& body) const {
    for (int64_t index = 0; index < batch.count; ++index) body(index);
    owner_.gpu_.queued(cudaSuccess);
  }

  // Calls body(first, count) for each run of at most `longest` matrices.
  template <class Body>
  void for_each_run(const Matrices& batch, int longest, const Body& body) const {
    for (int64_t first = 0; first < batch.count; first += longest)
      body(first, static_cast<int>(std::min<int64_t>(batch.count - first, longest)));
    owner_.gpu_.queued(cudaSuccess);
  }

 private:
  CudaLinalg& owner_;
  InContext here_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace inlay::kernels::cuda
