// Matrix products: chooses among OpenBLAS, oneDNN and our own kernels, and widens the half types that those cannot
// take.
#include <omp.h>

#include <atomic>

#include "inlay/error.h"
#include "kernels/cpu/products/by_blas.h"
#include "kernels/cpu/products/few_rows.h"
#include "kernels/cpu/products/kernels.h"
#include "kernels/cpu/products/onednn.h"
#include "kernels/cpu/products/small_products.h"
#include "kernels/cpu/walk.h"
#include "kernels/cpu/widened.h"

namespace inlay::kernels::cpu {
namespace {

// Square matrices that are too small for a call each, such as rotations.
template <class T, int Side>
void multiply_tiny(const ProductBatch& batch) {
  const Product& p = batch.first();
  const auto multiply_one = [p](const int64_t* offsets) {
    T a[Side][Side];
    T b[Side][Side];
    for (int i = 0; i < Side; ++i) {
      for (int j = 0; j < Side; ++j) {
        a[i][j] = p.a.as<T>()[offsets[1] + i * p.a.row_step() + j * p.a.column_step()];
        b[i][j] = p.b.as<T>()[offsets[2] + i * p.b.row_step() + j * p.b.column_step()];
      }
    }
    for (int i = 0; i < Side; ++i) {
      T* row = p.out.as<T>() + offsets[0] + i * p.out.layout.leading;
      for (int j = 0; j < Side; ++j) {
        T sum = p.accumulate ? row[j] : 0;
        for (int step = 0; step < Side; ++step) sum += a[i][step] * b[step][j];
        row[j] = sum;
      }
    }
  };
  parallel_for(batch.offsets().count, Side * Side * Side * sizeof(T),
               [&](int64_t begin, int64_t end) { for_each_step(batch.offsets(), begin, end, multiply_one); });
}

template <class T>
bool multiply_if_tiny(const ProductBatch& batch) {
  const Product& p = batch.first();
  if (p.m != p.n || p.m != p.k) return false;
  switch (p.m) {
    case 2: multiply_tiny<T, 2>(batch); return true;
    case 3: multiply_tiny<T, 3>(batch); return true;
    case 4: multiply_tiny<T, 4>(batch); return true;
    default: return false;
  }
}

SmallProduct as_small(const Product& p) {
  const auto factor = [](const Factor& x) {
    return SmallProduct::Factor{x.as<float>(), x.row_step(), x.column_step()};
  };
  return {p.out.as<float>(), p.out.layout.leading, factor(p.a), factor(p.b), p.m, p.n, p.k, p.accumulate};
}

// `out` is not in a half type.
void multiply_widened(const View& out, const View& a, const View& b, bool accumulate) {
  const Widened left = widen_input(&a);
  const Widened right = widen_input(&b);
  const ProductBatch batch(out, left.view(), right.view(), accumulate);
  if (out.dtype == float32 && multiply_if_tiny<float>(batch)) return;
  if (out.dtype == float64 && multiply_if_tiny<double>(batch)) return;
  const Product block = batch.block(0);
  if (out.dtype != float32 || !suits_small_kernel(block.m, block.n, block.k)) {
    multiply_by_blas(batch);
    return;
  }
  batch.share([&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) multiply_small(as_small(batch.block(index)));
  });
}

// The view with its last two axes exchanged.
class Turned {
 public:
  explicit Turned(const View& view) : view_(view) {
    std::copy_n(view.shape, view.rank, shape_);
    std::copy_n(view.strides, view.rank, strides_);
    std::swap(shape_[view.rank - 2], shape_[view.rank - 1]);
    std::swap(strides_[view.rank - 2], strides_[view.rank - 1]);
    view_.shape = shape_;
    view_.strides = strides_;
  }
  Turned(const Turned&) = delete;
  Turned& operator=(const Turned&) = delete;

  operator const View&() const { return view_; }

 private:
  View view_;
  int64_t shape_[max_rank];
  int64_t strides_[max_rank];
};

bool are_few_rows(const View& rows, const View& matrix) {
  const int64_t m = rows.shape[rows.rank - 2];
  const int64_t k = matrix.shape[matrix.rank - 2];
  const int64_t n = matrix.shape[matrix.rank - 1];
  constexpr int64_t long_side = 128;
  const bool is_for_gemv = matrix.dtype == float32 && m == 1 && !as_matrix(matrix)->transposed;
  const bool suits_dtype = computed(matrix.dtype) == float32 && !is_for_gemv;
  return m <= FewRowsProduct::most_rows && std::min(n, k) >= long_side && suits_dtype && has_few_rows_kernel();
}

void multiply_by_few_rows(const View& out, const View& rows, const View& matrix, bool accumulate) {
  const ScratchArray floats(rows, float32);
  backend().movement().copy(floats.view(), rows);
  const ProductBatch batch(out, floats.view(), matrix, accumulate);
  batch.share([&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Product p = batch.block(index);
      multiply_few_rows({.out = p.out.as<float>(),
                         .out_row_step = p.out.row_step(),
                         .out_column_step = p.out.column_step(),
                         .rows = p.a.as<float>(),
                         .row_step = p.a.row_step(),
                         .matrix = p.b.data,
                         .dtype = p.b.dtype,
                         .is_transposed = p.b.layout.transposed,
                         .leading = p.b.layout.leading,
                         .m = p.m,
                         .n = p.n,
                         .k = p.k,
                         .accumulate = p.accumulate});
    }
  });
}

bool suits_onednn(const View& out, const View& a) {
  constexpr int64_t long_side = 32;
  const int64_t shortest = std::min({out.shape[out.rank - 2], out.shape[out.rank - 1], a.shape[a.rank - 1]});
  return a.dtype == bfloat16 && shortest >= long_side && fast_bfloat16_gemm() != nullptr;
}

// As OpenBLAS does, it runs on one thread inside each of ours.
void multiply_by_onednn(const ProductBatch& batch) {
  const BFloat16Gemm gemm = fast_bfloat16_gemm();
  const auto letter = [](const Factor& x) { return x.layout.transposed ? 'T' : 'N'; };
  std::atomic<bool> has_failed = false;
  batch.share([&](int64_t begin, int64_t end) {
    const int callers_thread_count = omp_get_max_threads();
    omp_set_num_threads(1);
    for (int64_t index = begin; index < end; ++index) {
      const Product p = batch.block(index);
      const int status = gemm(letter(p.a), letter(p.b), p.m, p.n, p.k, 1, p.a.data, p.a.layout.leading, p.b.data,
                              p.b.layout.leading, p.accumulate ? 1 : 0, p.out.as<float>(), p.out.layout.leading);
      if (status != 0) has_failed = true;
    }
    omp_set_num_threads(callers_thread_count);
  });
  if (has_failed) throw OutOfMemoryError("out of memory on cpu: oneDNN could not get room for a product");
}

}  // namespace

void CpuProducts::matmul(const View& out, const View& a, const View& b, bool accumulate) {
  if (out.numel() == 0) return;
  const Widened result = accumulate ? widen_input(&out) : widen_output(&out);
  if (are_few_rows(a, b)) {
    multiply_by_few_rows(result.view(), a, b, accumulate);
  } else if (are_few_rows(Turned(b), Turned(a))) {
    multiply_by_few_rows(Turned(result.view()), Turned(b), Turned(a), accumulate);
  } else if (suits_onednn(out, a)) {
    multiply_by_onednn(ProductBatch(result.view(), a, b, accumulate));
  } else {
    multiply_widened(result.view(), a, b, accumulate);
  }
  result.write_back();
}

}  // namespace inlay::kernels::cpu
