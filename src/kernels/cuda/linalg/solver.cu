// Factorisations through cuSOLVER and cuBLAS, one matrix at a time. A routine has the same form in every dtype but for
// what its pointers point to, so each is called as its float32 form is declared. Those forms count working memory in an
// int, which wraps for eigh and svd at ordinary sizes, such as an svd of 50,000 rows; so these two use the 64-bit API.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <cctype>
#include <climits>
#include <vector>

#include "kernels/cuda/linalg/kernels.h"
#include "kernels/number.h"
#include "kernels/shared_library.h"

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

// For a routine of the 32-bit API, whose offsets and working memory can be as large as the matrix.
void require_32_bits(const Matrices& a) {
  if (int64_t{a.rows} * a.columns <= INT_MAX) return;
  throw Error("cuSOLVER takes a matrix of under 2^31 elements, but this one is " + std::to_string(a.rows) + " x " +
              std::to_string(a.columns));
}

cudaDataType type_of(DType dtype) {
  if (is_complex(dtype)) return dtype == complex64 ? CUDA_C_32F : CUDA_C_64F;
  return dtype == float32 ? CUDA_R_32F : CUDA_R_64F;
}

float* floats(std::byte* data) { return reinterpret_cast<float*>(data); }
const float* floats(const std::byte* data) { return reinterpret_cast<const float*>(data); }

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

// The working memory of the 64-bit API, on both sides.
struct WideWorkspace {
  struct Bytes {
    size_t device = 0;
    size_t host = 0;
  };

  WideWorkspace(Gpu& owner, Bytes bytes)
      : gpu(owner), device(owner, static_cast<int64_t>(bytes.device) + 1), host(bytes.host) {}
  WideWorkspace(const WideWorkspace&) = delete;
  WideWorkspace& operator=(const WideWorkspace&) = delete;
  ~WideWorkspace() {
    if (!host.empty()) gpu.drain();  // queued copies may still use it
  }

  Gpu& gpu;
  Scratch<std::byte> device;
  std::vector<std::byte> host;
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

 private:
  CudaLinalg& owner_;
  InContext here_;
  std::lock_guard<std::mutex> lock_;
};

void CudaLinalg::lu(const Matrices& a, int* pivots) {
  require_32_bits(a);
  const Turn turn(*this);
  const auto size_of = routine<decltype(cusolverDnSgetrf_bufferSize)>(a.dtype, "getrf_bufferSize");
  const auto getrf = routine<decltype(cusolverDnSgetrf)>(a.dtype, "getrf");
  int size = 0;
  check_solver(size_of(turn.solver(), a.rows, a.columns, floats(a.data), a.rows, &size));
  const Workspace space(gpu_, a.dtype, size);
  turn.for_each(a, [&](int64_t index) {
    check_solver(getrf(turn.solver(), a.rows, a.columns, floats(a.at(index)), a.rows, space.work(),
                       pivots + index * a.shorter_side(), space.info()));
  });
}

void CudaLinalg::solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) {
  require_32_bits(b);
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
  const cublasOperation_t form = triangle.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  alignas(16) std::byte one[16] = {};
  store_as(one, b.dtype, 1);
  turn.for_each(b, [&](int64_t index) {
    check_blas(trsm(turn.blas(), CUBLAS_SIDE_LEFT, fill, form, diagonal, b.rows, b.columns, floats(one),
                    floats(a.at(index)), b.rows, floats(b.at(index)), b.rows));
  });
}

void CudaLinalg::cholesky(const Matrices& a, int* failures) {
  require_32_bits(a);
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
  require_32_bits(a);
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
  require_32_bits(q);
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
  const auto size_of = solver_library().find<decltype(cusolverDnXsyevd_bufferSize)>("cusolverDnXsyevd_bufferSize");
  const auto syevd = solver_library().find<decltype(cusolverDnXsyevd)>("cusolverDnXsyevd");
  const cusolverEigMode_t job = wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  const cudaDataType type = type_of(a.dtype);
  const DType real = real_dtype(a.dtype);
  WideWorkspace::Bytes bytes;
  check_solver(size_of(turn.solver(), turn.defaults(), job, CUBLAS_FILL_MODE_LOWER, a.rows, type, a.data, a.rows,
                       type_of(real), values, type, &bytes.device, &bytes.host));
  WideWorkspace space(gpu_, bytes);
  turn.for_each(a, [&](int64_t index) {
    std::byte* own_values = values + index * a.rows * element_size(real);
    check_solver(syevd(turn.solver(), turn.defaults(), job, CUBLAS_FILL_MODE_LOWER, a.rows, type, a.at(index), a.rows,
                       type_of(real), own_values, type, space.device.data(), bytes.device, space.host.data(),
                       bytes.host, failures + index));
  });
}

void CudaLinalg::svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) {
  const Turn turn(*this);
  const auto size_of = solver_library().find<decltype(cusolverDnXgesvd_bufferSize)>("cusolverDnXgesvd_bufferSize");
  const auto gesvd = solver_library().find<decltype(cusolverDnXgesvd)>("cusolverDnXgesvd");
  signed char job = 'N';
  if (u != nullptr) job = u->columns > a.columns ? 'A' : 'S';
  const cudaDataType type = type_of(a.dtype);
  const DType real = real_dtype(a.dtype);
  const auto if_wanted = [](const Matrices* vectors, int64_t index) {
    return vectors != nullptr ? vectors->at(index) : nullptr;
  };
  WideWorkspace::Bytes bytes;
  check_solver(size_of(turn.solver(), turn.defaults(), job, job, a.rows, a.columns, type, a.data, a.rows, type_of(real),
                       values, type, if_wanted(u, 0), a.rows, type, if_wanted(vh, 0), a.columns, type, &bytes.device,
                       &bytes.host));
  WideWorkspace space(gpu_, bytes);
  turn.for_each(a, [&](int64_t index) {
    std::byte* own_values = values + index * a.columns * element_size(real);
    check_solver(gesvd(turn.solver(), turn.defaults(), job, job, a.rows, a.columns, type, a.at(index), a.rows,
                       type_of(real), own_values, type, if_wanted(u, index), a.rows, type, if_wanted(vh, index),
                       a.columns, type, space.device.data(), bytes.device, space.host.data(), bytes.host,
                       failures + index));
  });
}

}  // namespace inlay::kernels::cuda
