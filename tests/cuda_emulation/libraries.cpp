// The stand-ins for cuBLAS and CUB: plain loops that insist on what the real ones are documented to need.
#include <cublas_v2.h>

#include <cub/device/device_radix_sort.cuh>
#include <numeric>
#include <vector>

#include "kernels/complex.h"

using namespace inlay::kernels;
using emulation::fail, emulation::touch;
using inlay::DType;

struct cublasContext {
  int device;
};

namespace {

using Wide = Complex<double>;

// Column-major.
struct Matrix {
  Matrix(const void* first, cudaDataType type, cublasOperation_t form, int rows, int columns, int leading)
      : data(static_cast<std::byte*>(const_cast<void*>(first))),
        dtype(static_cast<DType>(static_cast<int>(inlay::float16) + type)),
        row_step((form == CUBLAS_OP_N ? 1 : leading) * element_size(dtype)),
        column_step((form == CUBLAS_OP_N ? leading : 1) * element_size(dtype)) {
    if (leading < std::max(form == CUBLAS_OP_N ? rows : columns, 1)) fail("a leading dimension is too small");
    if (reinterpret_cast<uintptr_t>(data) % element_size(dtype) != 0) fail("a matrix is misaligned", data);
  }
  std::byte* at(int row, int column, bool write) const {
    std::byte* element = data + row * row_step + column * column_step;
    touch(element, element_size(dtype), write);
    return element;
  }
  Wide operator()(int row, int column) const { return load_as<Wide>(at(row, column, false), dtype); }

  std::byte* data;
  DType dtype;
  int64_t row_step;
  int64_t column_step;
};

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext{emulation::current_device()};
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) { return CUBLAS_STATUS_SUCCESS; }
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "emulated"; }

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_form, cublasOperation_t b_form,
                                          int m, int n, int k, const void* alpha, const void* a, cudaDataType a_type,
                                          int lda, long long a_stride, const void* b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t /*algorithm*/) {
  if (handle->device != emulation::current_device()) fail("a cuBLAS handle is for another GPU");
  if (a_stride < 0 || b_stride < 0 || c_stride < 0) fail("a batch stride is negative");
  if ((compute == CUBLAS_COMPUTE_64F) != (c_type == CUDA_R_64F || c_type == CUDA_C_64F)) fail("a wrong compute type");
  Matrix left(a, a_type, a_form, m, k, lda);
  Matrix right(b, b_type, b_form, k, n, ldb);
  Matrix out(c, c_type, CUBLAS_OP_N, m, n, ldc);
  const Wide scale = load_as<Wide>(alpha, computed(out.dtype));
  const Wide kept = load_as<Wide>(beta, computed(out.dtype));
  const int64_t width = element_size(out.dtype);
  const emulation::AsDevice device;
  for (; count > 0;
       --count, left.data += a_stride * width, right.data += b_stride * width, out.data += c_stride * width) {
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < n; ++j) {
        Wide sum = kept == Wide{} ? Wide{} : out(i, j);
        for (int p = 0; p < k; ++p)
          sum = sum + (is_complex(out.dtype) ? left(i, p) * right(p, j) : Wide{left(i, p).re * right(p, j).re, 0});
        store_as(out.at(i, j, true), out.dtype, sum);
      }
    }
  }
  if (!(scale == Wide{1, 0}) || !(kept == Wide{} || kept == scale)) fail("only factors of 0 and 1 are emulated");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_form, cublasOperation_t b_form, int m, int n,
                            int k, const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, a_form, b_form, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta,
                                    c, c_type, ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasGemmBatchedEx(cublasHandle_t handle, cublasOperation_t a_form, cublasOperation_t b_form, int m,
                                   int n, int k, const void* alpha, const void* const* a, cudaDataType a_type, int lda,
                                   const void* const* b, cudaDataType b_type, int ldb, const void* beta, void* const* c,
                                   cudaDataType c_type, int ldc, int count, cublasComputeType_t compute,
                                   cublasGemmAlgo_t algorithm) {
  const auto listed = [](auto* entry) {
    const emulation::AsDevice device;
    touch(entry, sizeof *entry, false);
    if (reinterpret_cast<uintptr_t>(*entry) % 16 != 0) fail("a listed matrix is misaligned", *entry);
    return *entry;
  };
  for (const void* list : {static_cast<const void*>(a), static_cast<const void*>(b), static_cast<const void*>(c)})
    if (reinterpret_cast<uintptr_t>(list) % 16 != 0) fail("a list of matrices is misaligned", list);
  for (int i = 0; i < count; ++i) {
    cublasGemmStridedBatchedEx(handle, a_form, b_form, m, n, k, alpha, listed(a + i), a_type, lda, 0, listed(b + i),
                               b_type, ldb, 0, beta, listed(c + i), c_type, ldc, 0, 1, compute, algorithm);
  }
  return CUBLAS_STATUS_SUCCESS;
}

cudaError_t cub::DeviceRadixSort::SortPairs(void* room, size_t& bytes, const uint64_t* keys, uint64_t* sorted_keys,
                                            const int64_t* values, int64_t* sorted_values, int64_t count, int first_bit,
                                            int end_bit, cudaStream_t /*stream*/) {
  const size_t array_bytes = count * sizeof *keys;
  if (room == nullptr) return bytes = 2 * array_bytes, cudaSuccess;
  const emulation::AsDevice device;
  touch(room, bytes, true);
  touch(keys, array_bytes, false), touch(values, array_bytes, false);
  touch(sorted_keys, array_bytes, true), touch(sorted_values, array_bytes, true);
  const auto digits = [&](int64_t i) { return keys[i] << (64 - end_bit) >> (64 - end_bit + first_bit); };
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t i, int64_t j) { return digits(i) < digits(j); });
  for (int64_t i = 0; i < count; ++i) sorted_keys[i] = keys[order[i]], sorted_values[i] = values[order[i]];
  return cudaSuccess;
}
