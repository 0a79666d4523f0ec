// Batches of small matrices, for which a call each would cost far more than the arithmetic. Jacobi's method, for eigh
// and svd, is in jacobi.cu.
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/linalg/libraries.cuh"

namespace inlay::kernels::cuda {
namespace {

// A batched routine gives each matrix few threads, so larger matrices must be more to fill a GPU.
bool suits_batching(const Matrices& a, int longest_side = 256) {
  const int side = std::max(a.rows, a.columns);
  return side <= longest_side && a.count >= std::max(2, side / 16);
}

__global__ void list_addresses(float** list, std::byte* first, int64_t step, int64_t count) {
  if (thread_index() < count) list[thread_index()] = reinterpret_cast<float*>(first + thread_index() * step);
}

// The address of each matrix, in the GPU's memory.
class Addresses {
 public:
  Addresses(Gpu& gpu, const Matrices& a) : list_(gpu, a.count) {
    launch(gpu, list_addresses, a.count, list_.data(), a.data, a.step * element_size(a.dtype), a.count);
  }
  float** from(int64_t first) const { return list_.data() + first; }

 private:
  Scratch<float*> list_;
};

// Column j of Q is column j of the identity, reflected by each reflector from the last that moves it to the first.
template <class T>
__global__ void form_columns(Matrices q, const T* all_reflectors, const T* all_scales, int reflectors) {
  const int64_t matrix = thread_index() / q.columns;
  if (matrix >= q.count) return;
  const int j = static_cast<int>(thread_index() % q.columns);
  T* column = reinterpret_cast<T*>(q.data) + matrix * q.step + j * q.rows;
  for (int i = 0; i < q.rows; ++i) column[i] = convert<T>(i == j ? 1 : 0);

  for (int k = j < reflectors ? j : reflectors - 1; k >= 0; --k) {
    const T* reflector = all_reflectors + matrix * q.step + k * q.rows;  // 1 at row k, and 0 above it
    T share = column[k];
    for (int i = k + 1; i < q.rows; ++i) share = share + conjugate(reflector[i]) * column[i];
    share = share * all_scales[matrix * reflectors + k];
    column[k] = column[k] - share;
    for (int i = k + 1; i < q.rows; ++i) column[i] = column[i] - reflector[i] * share;
  }
}

// Within the limit of a grid's second and third axes.
constexpr int longest_batch = 65535;

}  // namespace

bool CudaLinalg::batched_lu(const Matrices& a, int* pivots) {
  if (a.rows != a.columns || !suits_batching(a)) return false;
  const Addresses matrices(gpu_, a);
  const Scratch<int> zero_pivots(gpu_, a.count);
  const Turn turn(*this);
  const auto getrf = blas_routine<decltype(cublasSgetrfBatched)>(a.dtype, "getrfBatched");
  turn.for_each_run(a, longest_batch, [&](int64_t first, int count) {
    check_blas(getrf(turn.blas(), a.rows, matrices.from(first), a.rows, pivots + first * a.rows,
                     zero_pivots.data() + first, count));
  });
  return true;
}

bool CudaLinalg::batched_solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) {
  if (!suits_batching(b)) return false;
  const Addresses sides(gpu_, b);
  const Addresses factors(gpu_, lu);
  const Turn turn(*this);
  const auto getrs = blas_routine<decltype(cublasSgetrsBatched)>(b.dtype, "getrsBatched");
  turn.for_each_run(b, longest_batch, [&](int64_t first, int count) {
    int bad_argument = 0;  // on the host; the status tells of one too
    check_blas(getrs(turn.blas(), CUBLAS_OP_N, b.rows, b.columns, factors.from(first), b.rows, pivots + first * b.rows,
                     sides.from(first), b.rows, &bad_argument, count));
  });
  return true;
}

bool CudaLinalg::batched_solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) {
  if (!suits_batching(b)) return false;
  const Addresses sides(gpu_, b);
  const Addresses triangles(gpu_, a);
  const Turn turn(*this);
  const auto trsm = blas_routine<decltype(cublasStrsmBatched)>(b.dtype, "trsmBatched");
  const TriangleOptions options(triangle, b.dtype);
  turn.for_each_run(b, longest_batch, [&](int64_t first, int count) {
    check_blas(trsm(turn.blas(), CUBLAS_SIDE_LEFT, options.fill, options.form, options.diagonal, b.rows, b.columns,
                    floats(options.one), triangles.from(first), b.rows, sides.from(first), b.rows, count));
  });
  return true;
}

// It destroys the upper triangle.
bool CudaLinalg::batched_cholesky(const Matrices& a, int* failures) {
  if (!suits_batching(a)) return false;
  const Addresses matrices(gpu_, a);
  const Turn turn(*this);
  const auto potrf = routine<decltype(cusolverDnSpotrfBatched)>(a.dtype, "potrfBatched");
  turn.for_each_run(a, longest_batch, [&](int64_t first, int count) {
    check_solver(
        potrf(turn.solver(), CUBLAS_FILL_MODE_LOWER, a.rows, matrices.from(first), a.rows, failures + first, count));
  });
  return true;
}

bool CudaLinalg::batched_householder(const Matrices& a, std::byte* scales) {
  if (!suits_batching(a)) return false;
  const Addresses matrices(gpu_, a);
  const Addresses lists(gpu_, {scales, a.dtype, a.count, a.shorter_side(), a.shorter_side(), 1});
  const Turn turn(*this);
  const auto geqrf = blas_routine<decltype(cublasSgeqrfBatched)>(a.dtype, "geqrfBatched");
  turn.for_each_run(a, longest_batch, [&](int64_t first, int count) {
    int bad_argument = 0;
    check_blas(
        geqrf(turn.blas(), a.rows, a.columns, matrices.from(first), a.rows, lists.from(first), &bad_argument, count));
  });
  return true;
}

// Neither library has a batched orgqr.
bool CudaLinalg::batched_form_q(const Matrices& q, const std::byte* scales, int reflectors) {
  if (!suits_batching(q, 64)) return false;
  const int64_t bytes = q.at(q.count - 1, 0, q.columns) - q.data;
  const Scratch<std::byte> copy(gpu_, bytes);
  const InContext here(gpu_.context());
  gpu_.queued(cudaMemcpyAsync(copy.data(), q.data, bytes, cudaMemcpyDeviceToDevice, stream()));
  with_matrix_type(q.dtype, [&]<class T>(T) {
    launch(gpu_, form_columns<T>, q.count * q.columns, q, reinterpret_cast<const T*>(copy.data()),
           reinterpret_cast<const T*>(scales), reflectors);
  });
  return true;
}

}  // namespace inlay::kernels::cuda
