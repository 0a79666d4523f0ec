#include "kernels/cpu/products/few_rows.h"

#include <algorithm>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/targets.h"
#include "kernels/number.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products/few_rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

using Kernel = void (*)(const FewRowsProduct&);

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
Kernel find_kernel(DType /*dtype*/) { return nullptr; }
#else

// So many lines of the matrix are read side by side.
constexpr int lines_at_once = 4;

template <class T>
HWY_INLINE Vec<float> load_widened(const T* from) {
  const hn::ScalableTag<float> d;
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(d, from);
  } else {
    using Lane = std::conditional_t<std::is_same_v<T, Half>, hwy::float16_t, hwy::bfloat16_t>;
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Lane, decltype(d)>(), reinterpret_cast<const Lane*>(from)));
  }
}

void store_result(const FewRowsProduct& p, int64_t row, int64_t column, float sum) {
  float& result = p.out[row * p.out_row_step + column * p.out_column_step];
  result = p.accumulate ? result + sum : sum;
}

// The dot products of some rows with some consecutive columns.
template <class T, int Rows, int Columns>
HWY_INLINE void dot_block(const FewRowsProduct& p, int64_t first_row, int64_t first_column) {
  const float* rows = p.rows + first_row * p.row_step;
  const T* columns = reinterpret_cast<const T*>(p.matrix) + first_column * p.leading;
  const int64_t row_step = p.row_step;
  const int64_t column_step = p.leading;
  const int64_t whole = p.k / lanes<float> * lanes<float>;

  Vec<float> sums[Rows][Columns];
  for (auto& of_row : sums) {
    for (Vec<float>& sum : of_row) sum = splat<float>(0);
  }
  for (int64_t at = 0; at < whole; at += lanes<float>) {
#pragma GCC unroll 4
    for (int j = 0; j < Columns; ++j) {
      const T* from = columns + j * column_step + at;
      prefetch_ahead_of(from, 1, Columns * column_step * sizeof(T));
      const Vec<float> factors = load_widened(from);
      for (int i = 0; i < Rows; ++i)
        sums[i][j] = hn::MulAdd(load_widened(rows + i * row_step + at), factors, sums[i][j]);
    }
  }
#pragma GCC unroll 2
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < Columns; ++j) {
      float sum = sum_of_lanes(sums[i][j]);
      for (int64_t at = whole; at < p.k; ++at)
        sum += rows[i * row_step + at] * convert<float>(columns[j * column_step + at]);
      store_result(p, first_row + i, first_column + j, sum);
    }
  }
}

template <class T, int Columns>
HWY_NOINLINE void dot_columns(const FewRowsProduct& p, int64_t first_column) {
  int64_t row = 0;
  for (; row + 2 <= p.m; row += 2) dot_block<T, 2, Columns>(p, row, first_column);
  if (row < p.m) dot_block<T, 1, Columns>(p, row, first_column);
}

// Adds multiples of some consecutive rows of the matrix, from row `depth`, to a stripe of sums for each of p's rows.
template <class T, int Lines>
HWY_NOINLINE void add_rows(float* sums, const FewRowsProduct& p, int64_t depth, int64_t first_column, int64_t width) {
  const hn::ScalableTag<float> d;
  const T* lines = reinterpret_cast<const T*>(p.matrix) + depth * p.leading + first_column;
  const int64_t line_step = p.leading;
  const int64_t rows = p.m;
  float factors[FewRowsProduct::most_rows][Lines];
  for (int64_t i = 0; i < rows; ++i) std::copy_n(p.rows + i * p.row_step + depth, Lines, factors[i]);

  int64_t at = 0;
  for (; at + lanes<float> <= width; at += lanes<float>) {
    Vec<float> terms[Lines];
#pragma GCC unroll 4
    for (int line = 0; line < Lines; ++line) {
      prefetch_ahead_of(lines + line * line_step + at, 1, Lines * line_step * sizeof(T));
      terms[line] = load_widened(lines + line * line_step + at);
    }
    for (int64_t i = 0; i < rows; ++i) {
      Vec<float> sum = hn::LoadU(d, sums + i * width + at);
#pragma GCC unroll 4
      for (int line = 0; line < Lines; ++line) sum = hn::MulAdd(hn::Set(d, factors[i][line]), terms[line], sum);
      hn::StoreU(sum, d, sums + i * width + at);
    }
  }
  for (; at < width; ++at) {
    for (int line = 0; line < Lines; ++line) {
      const auto term = convert<float>(lines[line * line_step + at]);
      for (int64_t i = 0; i < rows; ++i) sums[i * width + at] += factors[i][line] * term;
    }
  }
}

template <class T>
void multiply_by_rows(const FewRowsProduct& p) {
  constexpr int64_t capacity = 6144;  // it stays in the first-level cache
  alignas(64) float sums[capacity];
  const int64_t stripe = capacity / p.m / 64 * 64;
  for (int64_t first = 0; first < p.n; first += stripe) {
    const int64_t width = std::min(stripe, p.n - first);
    std::fill_n(sums, p.m * width, 0.0F);
    int64_t depth = 0;
    for (; depth + lines_at_once <= p.k; depth += lines_at_once)
      add_rows<T, lines_at_once>(sums, p, depth, first, width);
    for (; depth < p.k; ++depth) add_rows<T, 1>(sums, p, depth, first, width);
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < width; ++j) store_result(p, i, first + j, sums[i * width + j]);
    }
  }
}

template <class T>
void multiply(const FewRowsProduct& p) {
  if (!p.is_transposed) {
    multiply_by_rows<T>(p);
    return;
  }
  int64_t column = 0;
  for (; column + lines_at_once <= p.n; column += lines_at_once) dot_columns<T, lines_at_once>(p, column);
  for (; column < p.n; ++column) dot_columns<T, 1>(p, column);
}

Kernel find_kernel(DType dtype) {
  if (dtype == float32) return multiply<float>;
  return dtype == float16 ? multiply<Half> : multiply<BFloat16>;
}

#endif

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(find_kernel);

bool has_few_rows_kernel() { return HWY_DYNAMIC_DISPATCH(find_kernel)(float32) != nullptr; }

void multiply_few_rows(const FewRowsProduct& product) { HWY_DYNAMIC_DISPATCH(find_kernel)(product.dtype)(product); }

}  // namespace inlay::kernels::cpu
#endif
