#include "kernels/cpu/products/by_blas.h"

#include "kernels/cpu/products/blas.h"

namespace inlay::kernels::cpu {
namespace {

// Scalars go by value to the real routines, and by address to the complex ones.
template <class T>
auto as_argument(const T& scalar) {
  if constexpr (is_complex_v<T>) {
    return &scalar;
  } else {
    return scalar;
  }
}

blasint narrowed(int64_t size) { return static_cast<blasint>(size); }
CBLAS_TRANSPOSE transpose_of(const Factor& x) { return x.layout.transposed ? CblasTrans : CblasNoTrans; }

// The result is one column. gemm would spend longer packing the matrix than gemv takes.
template <class T, class Gemv>
void multiply_by_column(Gemv gemv, const Product& p) {
  const T one = convert<T>(1);
  if (!p.accumulate) {  // gemv scales the result even by 0, which keeps a NaN
    for (int64_t i = 0; i < p.m; ++i) p.out.as<T>()[i * p.out.row_step()] = T{};
  }
  gemv(p.a.layout.transposed ? CblasColMajor : CblasRowMajor, CblasNoTrans, narrowed(p.m), narrowed(p.k),
       as_argument(one), p.a.as<T>(), narrowed(p.a.layout.leading), p.b.as<T>(), narrowed(p.b.row_step()),
       as_argument(one), p.out.as<T>(), narrowed(p.out.row_step()));
}

template <class T, class Gemm, class Gemv>
void multiply_with(Gemm gemm, Gemv gemv, const Product& p) {
  if (p.m == 1 || p.n == 1) {
    multiply_by_column<T>(gemv, p.n == 1 ? p : p.turned());
    return;
  }
  const T one = convert<T>(1);
  const T kept = convert<T>(p.accumulate);
  gemm(CblasRowMajor, transpose_of(p.a), transpose_of(p.b), narrowed(p.m), narrowed(p.n), narrowed(p.k),
       as_argument(one), p.a.as<T>(), narrowed(p.a.layout.leading), p.b.as<T>(), narrowed(p.b.layout.leading),
       as_argument(kept), p.out.as<T>(), narrowed(p.out.layout.leading));
}

void multiply(const BlasTurn& blas, const Product& product) {
  switch (product.out.dtype) {
    case float32: multiply_with<float>(blas->sgemm, blas->sgemv, product); break;
    case float64: multiply_with<double>(blas->dgemm, blas->dgemv, product); break;
    case complex64: multiply_with<Complex<float>>(blas->cgemm, blas->cgemv, product); break;
    default: multiply_with<Complex<double>>(blas->zgemm, blas->zgemv, product);
  }
}

}  // namespace

void multiply_by_blas(const ProductBatch& batch) {
  prepare_blas(batch.threads());
  batch.share([&](int64_t begin, int64_t end) {
    const BlasTurn blas;
    for (int64_t index = begin; index < end; ++index) multiply(blas, batch.block(index));
  });
}

}  // namespace inlay::kernels::cpu
