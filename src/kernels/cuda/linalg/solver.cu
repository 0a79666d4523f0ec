// Factorisations, one matrix at a time unless batched.cu takes them. cuSOLVER's routines for one dtype count working
// memory in an int, which wraps for eigh and svd at ordinary sizes, such as an svd of 50,000 rows; so these two use the
// 64-bit API.
#include <climits>
#include <vector>

#include "kernels/cuda/linalg/libraries.cuh"

namespace inlay::kernels::cuda {
namespace {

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

void CudaLinalg::lu(const Matrices& a, int* pivots) {
  if (batched_lu(a, pivots)) return;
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
  if (batched_solve_by_lu(b, lu, pivots)) return;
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
  if (batched_solve_triangular(b, a, triangle)) return;
  const Turn turn(*this);
  const auto trsm = blas_routine<decltype(cublasStrsm_v2)>(b.dtype, "trsm_v2");
  const TriangleOptions options(triangle, b.dtype);
  turn.for_each(b, [&](int64_t index) {
    check_blas(trsm(turn.blas(), CUBLAS_SIDE_LEFT, options.fill, options.form, options.diagonal, b.rows, b.columns,
                    floats(options.one), floats(a.at(index)), b.rows, floats(b.at(index)), b.rows));
  });
}

void CudaLinalg::cholesky(const Matrices& a, int* failures) {
  if (batched_cholesky(a, failures)) return;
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
  if (batched_householder(a, scales)) return;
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
  if (batched_form_q(q, scales, reflectors)) return;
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
  if (batched_eigh(a, values, wants_vectors, failures)) return;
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
  if (batched_svd(a, values, u, vh, failures)) return;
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
