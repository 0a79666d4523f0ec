#include "kernels/cpu/products/small_products.h"

#include <algorithm>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products/small_products.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
auto find_kernel() -> void (*)(const SmallProduct&) { return nullptr; }
#else

// A block of the result is two vectors wide, and as high as the registers allow.
constexpr int64_t panel_width = 2 * lanes<float>;
constexpr int64_t panel_depth = 256;
constexpr int64_t block_height = HWY_TARGET == HWY_AVX2 ? 6 : 8;

// p.b is a packed panel, and p.n is at most its width.
template <int Rows>
HWY_INLINE void multiply_block(const SmallProduct& p, int64_t first_row) {
  const WholeVector<float> left{0};
  const WholeVector<float> right{lanes<float>};
  Vec<float> low[Rows];
  Vec<float> high[Rows];
  for (int i = 0; i < Rows; ++i) low[i] = high[i] = splat<float>(0);
  const float* a = p.a.data + first_row * p.a.row_step;
  const float* b = p.b.data;
  const int64_t row_step = p.a.row_step;
  const int64_t column_step = p.a.column_step;
  for (int i = 0; i < Rows; ++i)
    prefetch_ahead_of(p.out + (first_row + i) * p.out_step, sizeof(float) * panel_width, 0);
#pragma GCC unroll 2
  for (int64_t step = 0; step < p.k; ++step) {
    const Vec<float> b_low = left.load(b + step * panel_width);
    const Vec<float> b_high = right.load(b + step * panel_width);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Vec<float> factor = hn::Set(left.d, a[i * row_step + step * column_step]);
      low[i] = hn::MulAdd(factor, b_low, low[i]);
      high[i] = hn::MulAdd(factor, b_high, high[i]);
    }
  }
  float* const out = p.out + first_row * p.out_step;
  const int64_t out_step = p.out_step;
  const int64_t columns = p.n;
  const bool accumulate = p.accumulate;
  float edge[Rows][panel_width];
  const bool whole = columns == panel_width;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    float* row = whole ? out + i * out_step : edge[i];
    left.store(whole && accumulate ? low[i] + left.load(row) : low[i], row);
    right.store(whole && accumulate ? high[i] + right.load(row) : high[i], row);
  }
  if (whole) return;
  for (int i = 0; i < Rows; ++i) {
    float* row = out + i * out_step;
    for_each_vector<float>(columns, [&](auto part) HWY_ATTR {
      part.store(accumulate ? part.load(edge[i]) + part.load(row) : part.load(edge[i]), row);
    });
  }
}

HWY_NOINLINE void multiply_by_panel(const SmallProduct& p) {
  int64_t row = 0;
  for (; row + block_height <= p.m; row += block_height) multiply_block<block_height>(p, row);
  for (; row + 4 <= p.m; row += 4) multiply_block<4>(p, row);
  for (; row < p.m; ++row) multiply_block<1>(p, row);
}

// Copies a 4 x 4 square, whose columns are consecutive, to the panel.
HWY_INLINE void pack_turned_square(float* to, const float* from, int64_t column_step) {
  const hn::FixedTag<float, 4> d;
  const auto a = hn::LoadU(d, from);
  const auto b = hn::LoadU(d, from + column_step);
  const auto c = hn::LoadU(d, from + 2 * column_step);
  const auto e = hn::LoadU(d, from + 3 * column_step);
  const auto even_low = hn::InterleaveLower(d, a, c);
  const auto odd_low = hn::InterleaveLower(d, b, e);
  const auto even_high = hn::InterleaveUpper(d, a, c);
  const auto odd_high = hn::InterleaveUpper(d, b, e);
  hn::Store(hn::InterleaveLower(d, even_low, odd_low), d, to);
  hn::Store(hn::InterleaveUpper(d, even_low, odd_low), d, to + panel_width);
  hn::Store(hn::InterleaveLower(d, even_high, odd_high), d, to + 2 * panel_width);
  hn::Store(hn::InterleaveUpper(d, even_high, odd_high), d, to + 3 * panel_width);
}

void pack_panel(float* __restrict panel, const SmallProduct::Factor& b, int64_t depth, int64_t columns) {
  int64_t step = 0;
  if (columns < panel_width) {
    std::fill_n(panel, depth * panel_width, 0.0F);
    for (; b.column_step == 1 && step < depth; ++step) {
      const float* row = b.data + step * b.row_step;
      for_each_vector<float>(columns,
                             [=](auto part) HWY_ATTR { part.store(part.load(row), panel + step * panel_width); });
    }
  } else if (b.column_step == 1) {
    for (; step < depth; ++step) {
      const float* row = b.data + step * b.row_step;
      prefetch_ahead_of(row, sizeof(float) * panel_width, sizeof(float) * panel_width);  // the next panel's
      for_each_vector<float>(panel_width,
                             [=](auto part) HWY_ATTR { part.store(part.load(row), panel + step * panel_width); });
    }
  } else if (b.row_step == 1) {
    for (; step + 4 <= depth; step += 4)
      for (int64_t j = 0; j < panel_width; j += 4)
        pack_turned_square(panel + step * panel_width + j, b.data + step + j * b.column_step, b.column_step);
  }
  for (; step < depth; ++step)
    for (int64_t j = 0; j < columns; ++j) panel[step * panel_width + j] = b.data[step * b.row_step + j * b.column_step];
}

void multiply(const SmallProduct& p) {
  HWY_ALIGN float panel[panel_depth * panel_width];
  for (int64_t step = 0; step < p.k; step += panel_depth) {
    const int64_t depth = std::min(panel_depth, p.k - step);
    // As many rows as keep their parts of a and of the result in the second-level cache.
    const int64_t height = std::max<int64_t>(264, 49152 / (depth + p.n) / 24 * 24);
    for (int64_t row = 0; row < p.m; row += height) {
      const float* a = p.a.data + row * p.a.row_step + step * p.a.column_step;
      for (int64_t column = 0; column < p.n; column += panel_width) {
        const int64_t columns = std::min(panel_width, p.n - column);
        const float* b = p.b.data + step * p.b.row_step + column * p.b.column_step;
        pack_panel(panel, {b, p.b.row_step, p.b.column_step}, depth, columns);
        multiply_by_panel({p.out + row * p.out_step + column,
                           p.out_step,
                           {a, p.a.row_step, p.a.column_step},
                           {panel, panel_width, 1},
                           std::min(height, p.m - row),
                           columns,
                           depth,
                           p.accumulate || step > 0});
      }
    }
  }
}

auto find_kernel() -> void (*)(const SmallProduct&) { return multiply; }

#endif

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(find_kernel);

bool has_small_kernel() { return HWY_DYNAMIC_DISPATCH(find_kernel)() != nullptr; }

bool suits_small_kernel(int64_t m, int64_t n, int64_t k) {
  const bool is_vector = m == 1 || n == 1;
  const bool is_small = n <= 64 || (k <= 64 && n <= 1024);
  return !is_vector && is_small && has_small_kernel();
}

void multiply_small(const SmallProduct& product) { HWY_DYNAMIC_DISPATCH(find_kernel)()(product); }

}  // namespace inlay::kernels::cpu
#endif
