// eigh and svd of a batch of small matrices, by cuSOLVER's Jacobi routines. They may give up on a matrix that the usual
// routines can take, so they work on a copy, and the host waits to see whether they did.
#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/linalg/libraries.cuh"

namespace inlay::kernels::cuda {
namespace {

// gesvdjBatched takes no larger matrix, and syevjBatched is slow for one.
bool suits_jacobi(const Matrices& a) { return a.count >= 2 && a.rows <= 32 && a.columns <= 32; }

// The working memory is about a thousand elements a matrix, however small they are.
constexpr int longest_batch = 4096;

// A thread for each matrix, which it sees as so many real numbers.
template <class Real>
__global__ void copy_scaled(Real* to, int* exponents, const Real* from, int64_t step, int numbers, int64_t count) {
  const int64_t matrix = thread_index();
  if (matrix >= count) return;
  from += matrix * step;
  Real largest = 0;
  for (int i = 0; i < numbers; ++i) largest = std::fmax(largest, std::fabs(from[i]));
  const int exponent = largest > 0 && std::isfinite(largest) ? std::ilogb(largest) : 0;
  for (int i = 0; i < numbers; ++i) to[matrix * numbers + i] = std::scalbn(from[i], -exponent);
  exponents[matrix] = exponent;
}

template <class Real>
__global__ void scale_back(Real* values, const int* exponents, int length, int64_t count) {
  const int64_t i = thread_index();
  if (i < count * length) values[i] = std::scalbn(values[i], exponents[i / length]);
}

// Fills each of `to` from the first columns of one of `from`, or from its adjoint.
template <class T>
__global__ void take_vectors(Matrices to, Matrices from, bool takes_adjoint) {
  const int elements = to.rows * to.columns;
  const int64_t matrix = thread_index() / elements;
  if (matrix >= to.count) return;
  const int place = static_cast<int>(thread_index() % elements);
  const T* source = reinterpret_cast<const T*>(from.data) + matrix * from.step;
  reinterpret_cast<T*>(to.data)[matrix * to.step + place] =
      takes_adjoint ? conjugate(source[place % to.rows * from.rows + place / to.rows]) : source[place];
}

// Matrices of our own, with no gaps between them.
class Batch {
 public:
  Batch(Gpu& gpu, const Matrices& like, int rows, int columns)
      : gpu_(gpu),
        memory_(gpu, like.count * rows * columns * element_size(like.dtype)),
        matrices_{memory_.data(), like.dtype, like.count, int64_t{rows} * columns, rows, columns} {}

  float* from(int64_t first) const { return floats(matrices_.at(first)); }
  void give(const Matrices& to, bool as_adjoint) const {
    with_matrix_type(to.dtype, [&]<class T>(T) {
      launch(gpu_, take_vectors<T>, to.count * to.rows * to.columns, to, matrices_, as_adjoint);
    });
  }

 private:
  Gpu& gpu_;
  Scratch<std::byte> memory_;
  Matrices matrices_;
};

// The routines stop by comparing norms, which must neither overflow nor vanish. So each matrix is multiplied by the
// power of two that brings its largest part near 1.
class ScaledCopy {
 public:
  ScaledCopy(Gpu& gpu, const Matrices& a)
      : gpu_(gpu), original_(a), batch_(gpu, a, a.rows, a.columns), exponents_(gpu, a.count) {
    const int parts = is_complex(a.dtype) ? 2 : 1;
    with_real_type([&]<class Real>(Real) {
      launch(gpu, copy_scaled<Real>, a.count, reinterpret_cast<Real*>(batch_.from(0)), exponents_.data(),
             reinterpret_cast<const Real*>(a.data), a.step * parts, a.rows * a.columns * parts, a.count);
    });
  }

  const Batch& batch() const { return batch_; }
  // For the copy's eigenvalues or singular values.
  void undo_scaling(std::byte* values) const {
    with_real_type([&]<class Real>(Real) {
      launch(gpu_, scale_back<Real>, original_.count * original_.columns, reinterpret_cast<Real*>(values),
             exponents_.data(), original_.columns, original_.count);
    });
  }

 private:
  template <class F>
  void with_real_type(const F& f) const {
    if (real_dtype(original_.dtype) == float32) return f(float{});
    f(double{});
  }

  Gpu& gpu_;
  Matrices original_;
  Batch batch_;
  Scratch<int> exponents_;
};

// A routine's default settings, by which it works to full precision and sorts the values.
template <class Handle>
auto settings(const std::string& name) {
  Handle handle = nullptr;
  check_solver(solver_library().find<cusolverStatus_t(Handle*)>("cusolverDnCreate" + name)(&handle));
  const auto destroy = solver_library().find<cusolverStatus_t(Handle)>("cusolverDnDestroy" + name);
  return std::unique_ptr<std::remove_pointer_t<Handle>, cusolverStatus_t (*)(Handle)>(handle, destroy);
}

bool all_converged(Gpu& gpu, const int* failures, int64_t count) {
  std::vector<int> on_host(count);
  gpu.download(on_host.data(), failures, count * static_cast<int64_t>(sizeof(int)));
  return std::ranges::count(on_host, 0) == count;
}

float* values_from(std::byte* values, const Matrices& a, int64_t first) {
  return floats(values + first * a.columns * element_size(real_dtype(a.dtype)));
}

}  // namespace

bool CudaLinalg::batched_eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) {
  if (!suits_jacobi(a)) return false;
  const ScaledCopy copy(gpu_, a);
  const Turn turn(*this);
  const std::string name = is_complex(a.dtype) ? "heevjBatched" : "syevjBatched";
  const auto size_of = routine<decltype(cusolverDnSsyevjBatched_bufferSize)>(a.dtype, name + "_bufferSize");
  const auto syevj = routine<decltype(cusolverDnSsyevjBatched)>(a.dtype, name);
  const auto defaults = settings<syevjInfo_t>("SyevjInfo");
  const cusolverEigMode_t job = wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  turn.for_each_run(a, longest_batch, [&](int64_t first, int count) {
    float* matrices = copy.batch().from(first);
    float* own_values = values_from(values, a, first);
    int size = 0;
    check_solver(size_of(turn.solver(), job, CUBLAS_FILL_MODE_LOWER, a.rows, matrices, a.rows, own_values, &size,
                         defaults.get(), count));
    const Workspace space(gpu_, a.dtype, size);
    check_solver(syevj(turn.solver(), job, CUBLAS_FILL_MODE_LOWER, a.rows, matrices, a.rows, own_values, space.work(),
                       size, failures + first, defaults.get(), count));
  });
  if (!all_converged(gpu_, failures, a.count)) return false;
  copy.undo_scaling(values);
  if (wants_vectors) copy.batch().give(a, false);
  return true;
}

bool CudaLinalg::batched_svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh,
                             int* failures) {
  if (!suits_jacobi(a)) return false;
  const ScaledCopy copy(gpu_, a);
  // The routine gives all of U, and V and not its adjoint. It is lent room for them even if they are not wanted.
  const Batch left(gpu_, a, a.rows, a.rows);
  const Batch right(gpu_, a, a.columns, a.columns);
  const Turn turn(*this);
  const auto size_of = routine<decltype(cusolverDnSgesvdjBatched_bufferSize)>(a.dtype, "gesvdjBatched_bufferSize");
  const auto gesvdj = routine<decltype(cusolverDnSgesvdjBatched)>(a.dtype, "gesvdjBatched");
  const auto defaults = settings<gesvdjInfo_t>("GesvdjInfo");
  const cusolverEigMode_t job = u != nullptr ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  turn.for_each_run(a, longest_batch, [&](int64_t first, int count) {
    float* matrices = copy.batch().from(first);
    float* own_values = values_from(values, a, first);
    int size = 0;
    check_solver(size_of(turn.solver(), job, a.rows, a.columns, matrices, a.rows, own_values, left.from(first), a.rows,
                         right.from(first), a.columns, &size, defaults.get(), count));
    const Workspace space(gpu_, a.dtype, size);
    check_solver(gesvdj(turn.solver(), job, a.rows, a.columns, matrices, a.rows, own_values, left.from(first), a.rows,
                        right.from(first), a.columns, space.work(), size, failures + first, defaults.get(), count));
  });
  if (!all_converged(gpu_, failures, a.count)) return false;
  copy.undo_scaling(values);
  if (u != nullptr) {
    left.give(*u, false);
    right.give(*vh, true);
  }
  return true;
}

}  // namespace inlay::kernels::cuda
