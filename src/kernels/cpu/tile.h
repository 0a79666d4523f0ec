// Note [Tiles]. Inner loops are compiled for consecutive elements of one type only. Any other operand (strided,
// broadcast, or of another dtype) reaches them a tile at a time, through a buffer that stays in the first-level cache.
// That keeps the build short, and no layout is much slower than the best.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/loop.h"
#include "kernels/view.h"

namespace inlay::kernels::cpu {

inline constexpr int64_t tile_capacity = 2048;  // elements
inline constexpr int64_t short_row = 16;        // below this, a call for each row costs more than staging them

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// An element that is only moved.
template <int Bytes>
struct Raw {
  std::byte bytes[Bytes];
};

// Calls f with a Raw of the dtype's width.
template <class F>
decltype(auto) with_width(DType dtype, const F& f) {
  switch (element_size(dtype)) {
    case 1: return f(Raw<1>{});
    case 2: return f(Raw<2>{});
    case 4: return f(Raw<4>{});
    case 8: return f(Raw<8>{});
    default: return f(Raw<16>{});
  }
}

// Rows of elements in memory.
struct Tile {
  std::byte* data;
  DType dtype;
  int64_t step;  // in elements
  int64_t row_step;

  std::byte* row(int64_t index) const { return data + index * row_step * element_size(dtype); }
  bool is_packed(int64_t width, int64_t height) const {
    return (step == 1 || width == 1) && (row_step == width || height == 1);
  }
  // Whether an inner loop over `type` should work on it where it lies.
  bool is_direct(DType type, int64_t width, int64_t height) const {
    return dtype == type && (is_packed(width, height) || (step == 1 && width >= short_row));
  }
};

struct TileBuffer {
  alignas(64) std::byte bytes[tile_capacity * element_size(complex128)];

  Tile packed(DType type, int64_t width) { return {bytes, type, 1, width}; }
};

// to = from, cast as `convert` does. If the dtypes differ, there are at most tile_capacity elements.
void move_tile(const Tile& to, const Tile& from, int64_t width, int64_t height);

// Copies `length` elements of a view, from the `first` step of a loop over it, taking short rows several at a time.
void copy_in_order(std::byte* out, const View& view, const Loop<1>& loop, int64_t first, int64_t length);

// An input's buffer. A number or a broadcast row is the same in every tile, and is staged only once.
class Staging {
 public:
  // With `joined`, a broadcast row is repeated, so that the whole tile can go through the inner loop at once.
  Tile bring(const Tile& from, DType type, int64_t width, int64_t height, bool joined = false) {
    if (from.is_direct(type, width, height) && !(joined && from.row_step == 0 && height > 1)) return from;
    const Tile staged = buffer_.packed(type, width);
    if (from.data != source_ || width != width_ || height > height_) {
      move_tile(staged, from, width, height);
      source_ = from.data;
      width_ = width;
      height_ = height;
    }
    return staged;
  }

 private:
  TileBuffer buffer_;
  const std::byte* source_ = nullptr;
  int64_t width_ = 0;
  int64_t height_ = 0;
};

// A tile that is written where it lies if an inner loop can, and else in a buffer that is moved there at the end.
class Output {
 public:
  Tile open(const Tile& tile, DType type, int64_t width, int64_t height, bool load) {
    tile_ = tile;
    width_ = width;
    height_ = height;
    working_ = tile.is_direct(type, width, height) ? tile : buffer_.packed(type, width);
    if (load && is_staged()) move_tile(working_, tile, width, height);
    return working_;
  }
  bool is_staged() const { return working_.data != tile_.data; }
  Reach reach(Reach of_op) const { return is_staged() ? Reach::near : of_op; }
  void close() const {
    if (is_staged()) move_tile(tile_, working_, width_, height_);
  }

 private:
  TileBuffer buffer_;
  Tile tile_;
  Tile working_;
  int64_t width_;
  int64_t height_;
};

// Casts consecutive elements to another dtype.
using Cast = void (*)(void* out, const void* in, int64_t count);
Cast find_cast(DType to, DType from);

// The number of elements of a row-major view, or -1 for any other.
inline int64_t flat_count(const View& view) {
  int64_t count = 1;
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    if (view.strides[axis] != count && view.shape[axis] != 1) return -1;
    count *= view.shape[axis];
  }
  return count;
}

// Cuts an elementwise loop into tiles, whose rows run along its innermost axis. The first operand is the output.
template <int N>
class Tiling {
 public:
  struct Piece {
    Tile operand[N];
    int64_t width;
    int64_t height;
  };

  explicit Tiling(const std::array<const View*, N>& views) : views_(views), grid_(plan_loop<N>(views, Order::memory)) {
    choose_cross_axis();
    columns_ = grid_.size[0];
    rows_ = cross_ > 0 ? grid_.size[cross_] : 1;
    const int64_t widest = transposes_ ? tile_capacity / std::min<int64_t>(rows_, 32) : tile_capacity;
    width_ = std::clamp<int64_t>(columns_, 1, widest);
    height_ = std::min(rows_, tile_capacity / width_);
    grid_.size[0] = ceil_div(columns_, width_);
    if (cross_ > 0) grid_.size[cross_] = ceil_div(rows_, height_);
    grid_.count = 1;
    for (int axis = 0; axis < grid_.rank; ++axis) grid_.count *= grid_.size[axis];
  }

  int64_t count() const { return grid_.count; }
  int64_t area() const { return width_ * height_; }
  // Whether an input's consecutive elements run down the columns.
  bool transposes() const { return transposes_; }

  Piece operator[](int64_t index) const {
    Piece piece{{}, width_, height_};
    int64_t offset[N] = {};
    for (int axis = 0; axis < grid_.rank && index > 0; ++axis) {
      const int64_t rest = index < grid_.size[axis] ? 0 : index / grid_.size[axis];
      int64_t at = index - rest * grid_.size[axis];
      index = rest;
      if (axis == 0) {
        at *= width_;
        piece.width = std::min(width_, columns_ - at);
      } else if (axis == cross_) {
        at *= height_;
        piece.height = std::min(height_, rows_ - at);
      }
      for (int k = 0; k < N; ++k) offset[k] += at * grid_.stride[axis][k];
    }
    for (int k = 0; k < N; ++k) {
      piece.operand[k] = {views_[k]->data + (grid_.start[k] + offset[k]) * views_[k]->width(), views_[k]->dtype,
                          grid_.stride[0][k], grid_.stride[cross_][k]};
    }
    return piece;
  }

 private:
  // The axis that a tile's columns run along: a transposed input's innermost, or else the first that fills the tile.
  void choose_cross_axis() {
    for (int k = 1; k < N && !transposes_; ++k) {
      for (int axis = 1; axis < grid_.rank; ++axis) {
        const int64_t stride = std::abs(grid_.stride[axis][k]);
        if (stride != 0 && stride < std::abs(grid_.stride[cross_][k])) cross_ = axis;
      }
      transposes_ = cross_ > 0;
    }
    if (grid_.rank > 1 && !transposes_) cross_ = 1;
    for (int axis = 1; axis < grid_.rank && grid_.size[0] * grid_.size[cross_] < 64; ++axis)
      if (grid_.size[axis] > grid_.size[cross_]) cross_ = axis;
  }

  std::array<const View*, N> views_;
  Loop<N> grid_;  // its sizes count tiles, and its strides elements
  int cross_ = 0;
  bool transposes_ = false;
  int64_t columns_;
  int64_t rows_;
  int64_t width_;
  int64_t height_;
};

}  // namespace inlay::kernels::cpu
