// Matrix products through cuBLAS, which is loaded at the first one: it maps over 500 MB.
#include <cublas_v2.h>

#include "kernels/cuda/products/kernels.h"
#include "kernels/cuda/walk.cuh"
#include "kernels/shared_library.h"

namespace inlay::kernels::cuda {
namespace {

struct Blas {
  // The header overloads these for older programs; the library has the forms that take a cublasComputeType_t.
  template <class Input, class Output, class... Stride>
  struct Form {
    template <class... Count>
    using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, Input,
                                cudaDataType, int, Stride..., Input, cudaDataType, int, Stride..., const void*, Output,
                                cudaDataType, int, Stride..., Count..., cublasComputeType_t, cublasGemmAlgo_t);
  };
  using Single = Form<const void*, void*>::Gemm<>;
  using Strided = Form<const void*, void*, long long>::Gemm<int>;
  using Listed = Form<const void* const*, void* const*>::Gemm<int>;

  static const Blas& instance() {
    static const Blas blas;
    return blas;
  }

  void check(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string message = std::string("matmul: cuBLAS failed: ") + status_string(status);
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemoryError(message);
    throw Error(message);
  }

  SharedLibrary library{"cublas", CUBLAS_VER_MAJOR};
  decltype(&cublasCreate_v2) create = library.find<decltype(cublasCreate_v2)>("cublasCreate_v2");
  decltype(&cublasSetMathMode) set_math_mode = library.find<decltype(cublasSetMathMode)>("cublasSetMathMode");
  decltype(&cublasGetStatusString) status_string =
      library.find<decltype(cublasGetStatusString)>("cublasGetStatusString");
  Single* single = library.find<Single>("cublasGemmEx");
  Strided* strided = library.find<Strided>("cublasGemmStridedBatchedEx");
  Listed* listed = library.find<Listed>("cublasGemmBatchedEx");
};
static_assert(std::is_pointer_v<decltype(static_cast<Blas::Single*>(cublasGemmEx))> &&
              std::is_pointer_v<decltype(static_cast<Blas::Strided*>(cublasGemmStridedBatchedEx))> &&
              std::is_pointer_v<decltype(static_cast<Blas::Listed*>(cublasGemmBatchedEx))>);

enum Operand { product, left, right };

// cuBLAS is column-major, so it is asked for the transpose of the product: b's transpose times a's.
class Gemm {
 public:
  Gemm(void* handle, const View& out, const View& a, const View& b, bool accumulate)
      : handle_(static_cast<cublasHandle_t>(handle)),
        matrices_{as_matrix(out).value(), as_matrix(a).value(), as_matrix(b).value()},
        rows_(static_cast<int>(out.shape[out.rank - 2])),
        columns_(static_cast<int>(out.shape[out.rank - 1])),
        depth_(static_cast<int>(a.shape[a.rank - 1])),
        dtype_(out.dtype) {
    store_as(&one_, computed(dtype_), 1);
    store_as(&kept_, computed(dtype_), accumulate ? 1 : 0);
  }

  void strided(std::byte* const (&data)[3], const int64_t (&strides)[3], int64_t count) const {
    const Blas& blas = Blas::instance();
    if (count == 1) {
      blas.check(blas.single(handle_, form(right), form(left), columns_, rows_, depth_, &one_, data[right], type(),
                             leading(right), data[left], type(), leading(left), &kept_, data[product], type(),
                             leading(product), arithmetic(), CUBLAS_GEMM_DEFAULT));
      return;
    }
    blas.check(blas.strided(handle_, form(right), form(left), columns_, rows_, depth_, &one_, data[right], type(),
                            leading(right), strides[right], data[left], type(), leading(left), strides[left], &kept_,
                            data[product], type(), leading(product), strides[product], static_cast<int>(count),
                            arithmetic(), CUBLAS_GEMM_DEFAULT));
  }

  // The lists of the three operands' matrices are `length` apart.
  void listed(void* const* lists, int64_t length, int64_t count) const {
    const Blas& blas = Blas::instance();
    blas.check(blas.listed(handle_, form(right), form(left), columns_, rows_, depth_, &one_, lists + right * length,
                           type(), leading(right), lists + left * length, type(), leading(left), &kept_, lists, type(),
                           leading(product), static_cast<int>(count), arithmetic(), CUBLAS_GEMM_DEFAULT));
  }

 private:
  cublasOperation_t form(Operand k) const { return matrices_[k].transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }
  int leading(Operand k) const { return static_cast<int>(matrices_[k].leading); }
  // In the default math mode, CUBLAS_COMPUTE_32F never means TF32.
  cublasComputeType_t arithmetic() const {
    return dtype_ == float64 || dtype_ == complex128 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  }
  cudaDataType type() const {
    switch (dtype_) {
      case float16: return CUDA_R_16F;
      case bfloat16: return CUDA_R_16BF;
      case float32: return CUDA_R_32F;
      case float64: return CUDA_R_64F;
      case complex64: return CUDA_C_32F;
      default: return CUDA_C_64F;
    }
  }

  cublasHandle_t handle_;
  Matrix matrices_[3];
  int rows_;
  int columns_;
  int depth_;
  DType dtype_;
  alignas(16) Complex<double> one_ = {};
  alignas(16) Complex<double> kept_ = {};
};

struct Batch {
  std::byte* first[3];
  int64_t count;
  Walk<3> walk;
  int64_t list_length;
};

__global__ void list_matrices(void** lists, const __grid_constant__ Batch batch) {
  if (thread_index() >= batch.count) return;
  std::byte* data[3] = {batch.first[0], batch.first[1], batch.first[2]};
  batch.walk.advance(data, thread_index());
  for (int k = 0; k < 3; ++k) lists[k * batch.list_length + thread_index()] = data[k];
}

// cuBLAS's manual asks alignment only of the matrices, but an even length aligns each list to 16 bytes at no cost.
constexpr int64_t longest_batch = 65534;  // within the limit of a grid's third axis, and far below cuBLAS's `int`

bool steps_forwards(const Loop<3>& loop, int axis) {
  return loop.stride[axis][left] >= 0 && loop.stride[axis][right] >= 0;
}

// One strided call along the longest axis that cuBLAS can step through, for each index on the others.
void multiply_along_axis(const Gemm& gemm, const Batch& batch, Loop<3> loop, int64_t width) {
  int64_t length = 1;
  int64_t strides[3] = {};
  int chosen = -1;
  for (int axis = 0; axis < loop.rank; ++axis) {
    if (loop.size[axis] <= length || !steps_forwards(loop, axis)) continue;
    chosen = axis;
    length = loop.size[axis];
  }
  if (chosen >= 0) {
    std::copy_n(loop.stride[chosen], 3, strides);
    loop.size[chosen] = 1;
  }
  for (int64_t other = 0; other < batch.count / length; ++other) {
    int64_t offsets[3];
    loop.offsets(other, offsets);
    for (int64_t done = 0; done < length; done += longest_batch) {
      std::byte* data[3];
      for (int k = 0; k < 3; ++k) data[k] = batch.first[k] + (offsets[k] - loop.start[k] + done * strides[k]) * width;
      gemm.strided(data, strides, std::min(length - done, longest_batch));
    }
  }
}

cublasHandle_t create_handle(Gpu& gpu) {
  const Blas& blas = Blas::instance();
  cublasHandle_t handle = nullptr;
  if (blas.create(&handle) != CUBLAS_STATUS_SUCCESS) {  // it allocates outside the pool
    gpu.empty_cache();
    blas.check(blas.create(&handle));
  }
  // Else the partial sums of a half type may be rounded to it.
  blas.check(blas.set_math_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  return handle;
}

}  // namespace

void CudaProducts::matmul(const View& out, const View& a, const View& b, bool accumulate) {
  const View batches[] = {out.axes(0, out.rank - 2), a.axes(0, a.rank - 2), b.axes(0, b.rank - 2)};
  const Loop<3> loop = plan_loop<3>({&batches[product], &batches[left], &batches[right]}, Order::memory);
  if (loop.count == 0) return;
  const int64_t width = out.width();
  Batch batch = {{}, loop.count, Walk<3>::over(loop, {width, width, width}), loop.count + loop.count % 2};
  // cuBLAS cannot see the pointers in a list, and takes them to be aligned as vectors are.
  bool by_list = loop.rank > 1 || !steps_forwards(loop, 0);
  for (int k = 0; k < 3; ++k) {
    batch.first[k] = batches[k].data + loop.start[k] * width;
    if (!is_aligned(batch.first[k], width))
      throw Error("matmul: cuBLAS needs complex numbers aligned to their whole size; clone() the borrowed operand");
    by_list = by_list && is_aligned(batch.first[k], vector_bytes) && steps_by(loop, k, vector_bytes / width);
  }
  const Scratch<void*> lists(gpu_, by_list ? 3 * batch.list_length : 0);
  launch(gpu_, list_matrices, by_list ? loop.count : 0, lists.data(), batch);

  const InContext here(gpu_.context());
  const std::lock_guard lock(blas_mutex_);
  if (blas_handle_ == nullptr) blas_handle_ = create_handle(gpu_);
  const Gemm gemm(blas_handle_, out, a, b, accumulate);
  if (by_list) {
    for (int64_t done = 0; done < loop.count; done += longest_batch)
      gemm.listed(lists.data() + done, batch.list_length, std::min(loop.count - done, longest_batch));
  } else {
    multiply_along_axis(gemm, batch, loop, width);
  }
  gpu_.queued(cudaSuccess);
}

}  // namespace inlay::kernels::cuda
