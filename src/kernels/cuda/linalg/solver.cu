// Factorisations through cuSOLVER and cuBLAS, one matrix at a time. A routine has the same form in every dtype but for
// what its pointers point to, so each is called as its float32 form is declared.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <cctype>

#include "kernels/cuda/linalg/kernels.h"
#include "kernels/cuda/shared_library.h"
#include "kernels/number.h"

namespace inlay::kernels::cuda {
namespace {

const SharedLibrary& solver_library() {
  static const SharedLibrary library("cusolver", CUSOLVER_VER_MAJOR);
  return library;
}

const SharedLibrary& blas_library() {
  static const SharedLibrary library("cublas", CUBLAS_VER_MAJOR);
  return library;
}

void check_solver(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) throw OutOfMemoryError("out of memory in cuSOLVER");
  if (status != CUSOLVER_STATUS_SUCCESS) throw Error("cuSOLVER failed, with status " + std::to_string(status));
}

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemoryError("out of memory in cuBLAS");
  if (status != CUBLAS_STATUS_SUCCESS) throw Error("cuBLAS failed, with status " + std::to_string(status));
}

std::string letter_of(DType dtype) { return {static_cast<char>(std::toupper(routine_letter(dtype)))}; }

template <class Function>
Function* routine(DType dtype, const std::string& name) {
  return solver_library().find<Function>("cusolverDn" + letter_of(dtype) + name);
}

float* floats(std::byte* data) { return reinterpret_cast<float*>(data); }
const float* floats(const std::byte* data) { return reinterpret_cast<const float*>(data); }

// A routine's working memory, and somewhere for it to say what the caller has no need to know.
class Workspace {
 public:
  Workspace(Gpu& gpu, DType dtype, int elements)
      : work_(gpu, (int64_t{elements} + 1) * element_size(dtype)), info_(gpu, 1) {}

  float* work() const { return floats(work_.data()); }
  int* info() const { return info_.data(); }

 private:
  Scratch<std::byte> work_;
  Scratch<int> info_;
};

}  // namespace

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

 private:
  CudaLinalg& owner_;
  InContext here_;
  std::lock_guard<std::mutex> lock_;
};

void CudaLinalg::lu(const Matrices& a, int* pivots) {
  const Turn turn(*this);
  const auto size_of = routine<decltype(cusolverDnSgetrf_bufferSize)>(a.dtype, "getrf_bufferSize");
  const auto getrf = routine<decltype(cusolverDnSgetrf)>(a.dtype, "getrf");
  int size = 0;
  check_solver(size_of(turn.solver(), a.rows, a.rows, floats(a.data), a.rows, &size));
  const Workspace space(gpu_, a.dtype, size);
  turn.for_each(a, [&](int64_t index) {
    check_solver(getrf(turn.solver(), a.rows, a.rows, floats(a.at(index)), a.rows, space.work(),
                       pivots + index * a.rows, space.info()));
  });
}

void CudaLinalg::solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) {
  const Turn turn(*this);
  const auto getrs = routine<decltype(cusolverDnSgetrs)>(b.dtype, "getrs");
  const Workspace space(gpu_, b.dtype, 0);
  turn.for_each(b, [&](int64_t index) {
    check_solver(getrs(turn.solver(), CUBLAS_OP_N, b.rows, b.columns, floats(lu.at(index)), b.rows,
                       pivots + index * b.rows, floats(b.at(index)), b.rows, space.info()));
  });
}

void CudaLinalg::solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) {
  const Turn turn(*this);
  const auto trsm = blas_library().find<decltype(cublasStrsm_v2)>("cublas" + letter_of(b.dtype) + "trsm_v2");
  const cublasFillMode_t fill = triangle.is_upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  const cublasDiagType_t diagonal = triangle.has_unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  alignas(16) std::byte one[16] = {};
  store_as(one, b.dtype, 1);
  turn.for_each(b, [&](int64_t index) {
    check_blas(trsm(turn.blas(), CUBLAS_SIDE_LEFT, fill, CUBLAS_OP_N, diagonal, b.rows, b.columns, floats(one),
                    floats(a.at(index)), b.rows, floats(b.at(index)), b.rows));
  });
}

void CudaLinalg::cholesky(const Matrices& a, int* failures) {
  const Turn turn(*this);
  const auto size_of = routine<decltype(cusolverDnSpotrf_bufferSize)>(a.dtype, "potrf_bufferSize");
  const auto potrf = routine<decltype(cusolverDnSpotrf)>(a.dtype, "potrf");
  int size = 0;
  check_solver(size_of(turn.solver(), CUBLAS_FILL_MODE_LOWER, a.rows, floats(a.data), a.rows, &size));
  const Workspace space(gpu_, a.dtype, size);
  turn.for_each(a, [&](int64_t index) {
    check_solver(potrf(turn.solver(), CUBLAS_FILL_MODE_LOWER, a.rows, floats(a.at(index)), a.rows, space.work(), size,
                       failures + index));
  });
}

void CudaLinalg::householder(const Matrices& a, std::byte* scales) {
  const Turn turn(*this);
  const auto size_of = routine<decltype(cusolverDnSgeqrf_bufferSize)>(a.dtype, "geqrf_bufferSize");
  const auto geqrf = routine<decltype(cusolverDnSgeqrf)>(a.dtype, "geqrf");
  int size = 0;
  check_solver(size_of(turn.solver(), a.rows, a.columns, floats(a.data), a.rows, &size));
  const Workspace space(gpu_, a.dtype, size);
  turn.for_each(a, [&](int64_t index) {
    float* own_scales = floats(scales + index * a.shorter_side() * element_size(a.dtype));
    check_solver(geqrf(turn.solver(), a.rows, a.columns, floats(a.at(index)), a.rows, own_scales, space.work(), size,
                       space.info()));
  });
}

void CudaLinalg::form_q(const Matrices& q, const std::byte* scales, int reflectors) {
  const Turn turn(*this);
  const std::string name = is_complex(q.dtype) ? "ungqr" : "orgqr";
  const auto size_of = routine<decltype(cusolverDnSorgqr_bufferSize)>(q.dtype, name + "_bufferSize");
  const auto orgqr = routine<decltype(cusolverDnSorgqr)>(q.dtype, name);
  int size = 0;
  check_solver(size_of(turn.solver(), q.rows, q.columns, reflectors, floats(q.data), q.rows, floats(scales), &size));
  const Workspace space(gpu_, q.dtype, size);
  turn.for_each(q, [&](int64_t index) {
    const float* own_scales = floats(scales + index * reflectors * element_size(q.dtype));
    check_solver(orgqr(turn.solver(), q.rows, q.columns, reflectors, floats(q.at(index)), q.rows, own_scales,
                       space.work(), size, space.info()));
  });
}

void CudaLinalg::eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) {
  const Turn turn(*this);
  const std::string name = is_complex(a.dtype) ? "heevd" : "syevd";
  const auto size_of = routine<decltype(cusolverDnSsyevd_bufferSize)>(a.dtype, name + "_bufferSize");
  const auto syevd = routine<decltype(cusolverDnSsyevd)>(a.dtype, name);
  const cusolverEigMode_t job = wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  int size = 0;
  check_solver(
      size_of(turn.solver(), job, CUBLAS_FILL_MODE_LOWER, a.rows, floats(a.data), a.rows, floats(values), &size));
  const Workspace space(gpu_, a.dtype, size);
  turn.for_each(a, [&](int64_t index) {
    float* own_values = floats(values + index * a.rows * element_size(real_dtype(a.dtype)));
    check_solver(syevd(turn.solver(), job, CUBLAS_FILL_MODE_LOWER, a.rows, floats(a.at(index)), a.rows, own_values,
                       space.work(), size, failures + index));
  });
}

void CudaLinalg::svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) {
  const Turn turn(*this);
  const auto size_of = routine<decltype(cusolverDnSgesvd_bufferSize)>(a.dtype, "gesvd_bufferSize");
  const auto gesvd = routine<decltype(cusolverDnSgesvd)>(a.dtype, "gesvd");
  signed char job = 'N';
  if (u != nullptr) job = u->columns > a.columns ? 'A' : 'S';
  int size = 0;
  check_solver(size_of(turn.solver(), a.rows, a.columns, &size));
  const Workspace space(gpu_, a.dtype, size);
  const Workspace unconverged(gpu_, real_dtype(a.dtype), a.columns);
  turn.for_each(a, [&](int64_t index) {
    float* own_values = floats(values + index * a.columns * element_size(real_dtype(a.dtype)));
    float* left = u != nullptr ? floats(u->at(index)) : nullptr;
    float* right = u != nullptr ? floats(vh->at(index)) : nullptr;
    check_solver(gesvd(turn.solver(), job, job, a.rows, a.columns, floats(a.at(index)), a.rows, own_values, left,
                       a.rows, right, a.columns, space.work(), size, unconverged.work(), failures + index));
  });
}

}  // namespace inlay::kernels::cuda
