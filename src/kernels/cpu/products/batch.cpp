#include "kernels/cpu/products/batch.h"

#include <numeric>

#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

Loop<3> plan_offsets(const View& out, const View& a, const View& b) {
  const View out_batch = out.axes(0, out.rank - 2);
  const View a_batch = a.axes(0, a.rank - 2);
  const View b_batch = b.axes(0, b.rank - 2);
  return plan_loop<3>({&out_batch, &a_batch, &b_batch}, Order::logical);
}

}  // namespace

ProductBatch::ProductBatch(const View& out, const View& a, const View& b, bool accumulate)
    : first_{.out = Factor(out),
             .a = Factor(a),
             .b = Factor(b),
             .m = out.shape[out.rank - 2],
             .n = out.shape[out.rank - 1],
             .k = a.shape[a.rank - 1],
             .accumulate = accumulate},
      offsets_(plan_offsets(out, a, b)),
      height_(first_.m),
      width_(first_.n) {
  // A multiply-add takes about as long as moving one byte.
  const int64_t work_per_step = first_.m * first_.n + (first_.m + first_.n) * out.width();
  const double work = static_cast<double>(first_.k) * static_cast<double>(work_per_step) + 1000;
  const auto cost = static_cast<int64_t>(std::min(work, 1e15));
  const int64_t threads = thread_count();
  const int64_t blocks_to_even_out = offsets_.count >= 4 * threads ? 1 : threads / std::gcd(threads, offsets_.count);
  cut_each_into(std::clamp<int64_t>(cost / bytes_per_thread, 1, blocks_to_even_out));
  block_cost_ = cost / (down_ * across_);
}

// Each block packs its own rows of a and columns of b, so the squarest blocks waste least.
void ProductBatch::cut_each_into(int64_t count) {
  for (int64_t rows = 1; rows <= count; ++rows) {
    if (count % rows != 0) continue;
    const int64_t height = std::min(first_.m, ceil_div(first_.m, rows * 8) * 8);
    const int64_t width = std::min(first_.n, ceil_div(first_.n, count / rows * 16) * 16);
    if (height + width >= height_ + width_) continue;
    height_ = height;
    width_ = width;
  }
  down_ = ceil_div(first_.m, height_);
  across_ = ceil_div(first_.n, width_);
}

Product ProductBatch::block(int64_t index) const {
  const int64_t per_matrix = down_ * across_;
  int64_t offset[3];
  offsets_.offsets(index / per_matrix, offset);
  const int64_t row = index % per_matrix / across_ * height_;
  const int64_t column = index % across_ * width_;
  return {.out = first_.out.moved(offset[0], row, column),
          .a = first_.a.moved(offset[1], row, 0),
          .b = first_.b.moved(offset[2], 0, column),
          .m = std::min(height_, first_.m - row),
          .n = std::min(width_, first_.n - column),
          .k = first_.k,
          .accumulate = first_.accumulate};
}

}  // namespace inlay::kernels::cpu
