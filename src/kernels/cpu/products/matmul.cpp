// Matrix products: cuts a batch of them into blocks for the threads, and hands each to OpenBLAS or to our own kernel.
#include <numeric>
#include <optional>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/products/blas.h"
#include "kernels/cpu/products/kernels.h"
#include "kernels/cpu/products/small_products.h"
#include "kernels/cpu/tile.h"
#include "kernels/cpu/widened.h"

namespace inlay::kernels::cpu {
namespace {

// One matrix, as BLAS takes it.
struct Operand {
  std::byte* data;
  // in bytes
  int64_t row_step;
  int64_t column_step;
  CBLAS_TRANSPOSE transpose;
  blasint leading;

  explicit Operand(const View& view)
      : data(view.data),
        row_step(view.strides[view.rank - 2] * view.width()),
        column_step(view.strides[view.rank - 1] * view.width()) {
    const Matrix matrix = as_matrix(view).value_or(Matrix{});
    transpose = matrix.transposed ? CblasTrans : CblasNoTrans;
    leading = static_cast<blasint>(matrix.leading);
  }

  Operand moved(int64_t bytes, int64_t row, int64_t column) const {
    Operand other = *this;
    other.data += bytes + row * row_step + column * column_step;
    return other;
  }
  CBLAS_ORDER order() const { return transpose == CblasTrans ? CblasColMajor : CblasRowMajor; }
  // The step between the elements of its one row, or of its one column.
  blasint row_increment() const { return transpose == CblasTrans ? leading : 1; }
  blasint column_increment() const { return transpose == CblasTrans ? 1 : leading; }
};

struct Product {
  Operand out;
  Operand a;
  Operand b;
  blasint m;
  blasint n;
  blasint k;
  bool accumulate;
};

// Scalars go by value to the real routines, and by address to the complex ones.
template <class T>
auto as_argument(const T& scalar) {
  if constexpr (is_complex_v<T>) {
    return &scalar;
  } else {
    return scalar;
  }
}

template <class T, class Gemm, class Gemv>
void multiply_with(Gemm gemm, Gemv gemv, const Product& p) {
  const T one = convert<T>(1);
  const T kept = convert<T>(p.accumulate);
  auto* out = reinterpret_cast<T*>(p.out.data);
  const auto* a = reinterpret_cast<const T*>(p.a.data);
  const auto* b = reinterpret_cast<const T*>(p.b.data);
  if (p.m > 1 && p.n > 1) {
    gemm(CblasRowMajor, p.a.transpose, p.b.transpose, p.m, p.n, p.k, as_argument(one), a, p.a.leading, b, p.b.leading,
         as_argument(kept), out, p.out.leading);
    return;
  }
  // gemm would spend longer packing the matrix than gemv takes. That scales `out` even by 0, which keeps a NaN.
  const bool gives_column = p.n == 1;
  const blasint count = gives_column ? p.m : p.n;
  const blasint step = gives_column ? p.out.leading : 1;
  if (!p.accumulate)
    for (int64_t i = 0; i < count; ++i) out[i * step] = T{};
  if (gives_column) {
    gemv(p.a.order(), CblasNoTrans, p.m, p.k, as_argument(one), a, p.a.leading, b, p.b.column_increment(),
         as_argument(one), out, step);
  } else {
    gemv(p.b.order(), CblasTrans, p.k, p.n, as_argument(one), b, p.b.leading, a, p.a.row_increment(), as_argument(one),
         out, step);
  }
}

void multiply_by_blas(const BlasTurn& blas, DType type, const Product& product) {
  switch (type) {
    case float32: return multiply_with<float>(blas->sgemm, blas->sgemv, product);
    case float64: return multiply_with<double>(blas->dgemm, blas->dgemv, product);
    case complex64: return multiply_with<Complex<float>>(blas->cgemm, blas->cgemv, product);
    default: return multiply_with<Complex<double>>(blas->zgemm, blas->zgemv, product);
  }
}

SmallProduct as_small(const Product& p) {
  const auto factor = [](const Operand& x) {
    return SmallProduct::Factor{reinterpret_cast<const float*>(x.data), x.column_increment(), x.row_increment()};
  };
  return {reinterpret_cast<float*>(p.out.data), p.out.leading, factor(p.a), factor(p.b), p.m, p.n, p.k, p.accumulate};
}

// How each result is cut into blocks, so that every thread has work.
struct Blocks {
  // Each block packs its own rows of a and columns of b, so the squarest blocks waste least.
  Blocks(int64_t m, int64_t n, int64_t count) : height(m), width(n) {
    for (int64_t rows = 1; rows <= count; ++rows) {
      if (count % rows != 0) continue;
      const int64_t block_height = std::min(m, ceil_div(m, rows * 8) * 8);
      const int64_t block_width = std::min(n, ceil_div(n, count / rows * 16) * 16);
      if (block_height + block_width >= height + width) continue;
      height = block_height;
      width = block_width;
    }
    down = ceil_div(m, height);
    across = ceil_div(n, width);
  }

  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
};

void multiply_batch(const View& out, const View& a, const View& b, bool accumulate) {
  const View out_batch = out.axes(0, out.rank - 2);
  const View a_batch = a.axes(0, a.rank - 2);
  const View b_batch = b.axes(0, b.rank - 2);
  const Loop<3> batch = plan_loop<3>({&out_batch, &a_batch, &b_batch}, Order::logical);
  const int64_t m = out.shape[out.rank - 2];
  const int64_t n = out.shape[out.rank - 1];
  const int64_t k = a.shape[a.rank - 1];
  const int64_t width = out.width();

  // A multiply-add takes about as long as moving one byte.
  const double work = static_cast<double>(k) * static_cast<double>(m * n + (m + n) * width) + 1000;
  const auto cost = static_cast<int64_t>(std::min(work, 1e15));
  const int64_t threads = thread_count();
  const int64_t blocks_to_even_out = batch.count >= 4 * threads ? 1 : threads / std::gcd(threads, batch.count);
  const Blocks blocks(m, n, std::clamp<int64_t>(cost / bytes_per_thread, 1, blocks_to_even_out));
  const int64_t per_matrix = blocks.down * blocks.across;

  const Operand first_out(out);
  const Operand first_a(a);
  const Operand first_b(b);
  const auto block_of = [&](int64_t task) {
    int64_t offset[3];
    batch.offsets(task / per_matrix, offset);
    const int64_t row = task % per_matrix / blocks.across * blocks.height;
    const int64_t column = task % blocks.across * blocks.width;
    return Product{.out = first_out.moved(offset[0] * width, row, column),
                   .a = first_a.moved(offset[1] * width, row, 0),
                   .b = first_b.moved(offset[2] * width, 0, column),
                   .m = static_cast<blasint>(std::min(blocks.height, m - row)),
                   .n = static_cast<blasint>(std::min(blocks.width, n - column)),
                   .k = static_cast<blasint>(k),
                   .accumulate = accumulate};
  };

  const int64_t tasks = batch.count * per_matrix;
  const bool is_small = out.dtype == float32 && suits_small_kernel(blocks.height, blocks.width, k);
  if (!is_small) prepare_blas(threads_for(tasks, cost / per_matrix));
  parallel_for(tasks, cost / per_matrix, [&](int64_t begin, int64_t end) {
    if (is_small) {
      for (int64_t task = begin; task < end; ++task) multiply_small(as_small(block_of(task)));
      return;
    }
    const BlasTurn blas;
    for (int64_t task = begin; task < end; ++task) multiply_by_blas(blas, out.dtype, block_of(task));
  });
}

}  // namespace

void CpuProducts::matmul(const View& out, const View& a, const View& b, bool accumulate) {
  if (out.numel() == 0) return;
  const Widened result = accumulate ? widen_input(&out) : widen_output(&out);
  const Widened left = widen_input(&a);
  const Widened right = widen_input(&b);
  multiply_batch(result.view(), left.view(), right.view(), accumulate);
  result.write_back();
}

}  // namespace inlay::kernels::cpu
