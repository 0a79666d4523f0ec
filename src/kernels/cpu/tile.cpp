#include "kernels/cpu/tile.h"

#include <cstring>
#include <utility>

#include "kernels/cpu/movement/short_rows.h"
#include "kernels/cpu/walk.h"

namespace inlay::kernels::cpu {
namespace {

// A square of as many elements a side as fill 16 bytes, which every instruction set can shuffle. Steps are in bytes.
template <int Bytes>
void transpose_square(std::byte* out, int64_t out_step, const std::byte* in, int64_t in_step) {
  using Four = uint32_t __attribute__((vector_size(16)));
  constexpr int side = 16 / Bytes;
  Four rows[side];
  for (int k = 0; k < side; ++k) std::memcpy(&rows[k], in + k * in_step, 16);
  if constexpr (Bytes == 4) {
    const Four low_of_01 = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
    const Four low_of_23 = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
    rows[1] = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
    rows[3] = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
    rows[0] = low_of_01;
    rows[2] = low_of_23;
  }
  for (int k = 0; k < side / 2; ++k) {
    const Four first = __builtin_shufflevector(rows[k], rows[k + side / 2], 0, 1, 4, 5);
    const Four second = __builtin_shufflevector(rows[k], rows[k + side / 2], 2, 3, 6, 7);
    std::memcpy(out + 2 * k * out_step, &first, 16);
    std::memcpy(out + (2 * k + 1) * out_step, &second, 16);
  }
}

// For rows that are runs in `from` and columns that are runs in `to`. Gives how many rows it has moved.
template <int Bytes>
int64_t transpose_rows(const Tile& to, const Tile& from, int64_t width, int64_t height) {
  constexpr int64_t side = 16 / Bytes;
  const int64_t out_step = to.step * Bytes;
  const int64_t in_step = from.row_step * Bytes;
  int64_t row = 0;
  for (; row + side <= height; row += side) {
    std::byte* out = to.data + row * Bytes;
    const std::byte* in = from.data + row * in_step;
    for (int64_t later = 8; later < std::min(8 + side, height - row); ++later) {
      for (int64_t at = 0; at < width * Bytes; at += 64) __builtin_prefetch(in + later * in_step + at);
    }
    int64_t i = 0;
    for (; i + side <= width; i += side) transpose_square<Bytes>(out + i * out_step, out_step, in + i * Bytes, in_step);
    for (; i < width; ++i) {
      for (int64_t k = 0; k < side; ++k)
        std::memcpy(out + i * out_step + k * Bytes, in + k * in_step + i * Bytes, Bytes);
    }
  }
  return row;
}

template <int Bytes>
void move_elements(Tile to, Tile from, int64_t width, int64_t height) {
  // The inner loop takes the longer way, or else the way in which the side that is not a buffer is consecutive.
  const auto is_turned = [](const Tile& t) { return t.row_step != 0 && std::abs(t.row_step) < std::abs(t.step); };
  const bool is_narrow = width < short_row / 2;
  const bool columns_are_runs = height >= short_row / 2 && (is_turned(from) || is_turned(to));
  const bool goes_down = is_narrow ? height > width : columns_are_runs;
  if (goes_down) {
    std::swap(width, height);
    std::swap(to.step, to.row_step);
    std::swap(from.step, from.row_step);
  }
  int64_t row = 0;
  if constexpr (Bytes == 4 || Bytes == 8) {
    if (from.step == 1 && to.row_step == 1 && to.step != 1) row = transpose_rows<Bytes>(to, from, width, height);
  }
  for (; row < height; ++row) {
    std::byte* out = to.data + row * to.row_step * Bytes;
    const std::byte* in = from.data + row * from.row_step * Bytes;
    if (to.step == 1 && from.step == 1) {
      std::memmove(out, in, width * Bytes);
    } else if (to.step == 1 && from.step == 0) {
      repeat_element(out, *reinterpret_cast<const Raw<Bytes>*>(in), width);
    } else if (to.step == 1 && from.step == -1) {
      for (int64_t i = 0; i < width; ++i) std::memcpy(out + i * Bytes, in - i * Bytes, Bytes);
    } else {
      // The short runs of a transposed tile are too far apart for the CPU to foresee.
      if (from.step == 1 && row + 8 < height)
        for (int64_t at = 0; at < width * Bytes; at += 64) __builtin_prefetch(in + 8 * from.row_step * Bytes + at);
#pragma GCC unroll 4
      for (int64_t i = 0; i < width; ++i) std::memmove(out + i * to.step * Bytes, in + i * from.step * Bytes, Bytes);
    }
  }
}

Tile turned(const Tile& tile) { return {tile.data, tile.dtype, tile.row_step, tile.step}; }

[[gnu::noinline]] void cast_tile(const Tile& to, const Tile& from, int64_t width, int64_t height) {
  TileBuffer before;
  TileBuffer after;
  const Tile in = from.is_direct(from.dtype, width, height) ? from : before.packed(from.dtype, width);
  const Tile out = to.is_direct(to.dtype, width, height) ? to : after.packed(to.dtype, width);
  const Cast cast = find_cast(to.dtype, from.dtype);
  if (in.data != from.data) move_tile(in, from, width, height);
  if (in.is_packed(width, height) && out.is_packed(width, height)) {
    cast(out.data, in.data, width * height);
  } else {
    for (int64_t row = 0; row < height; ++row) cast(out.row(row), in.row(row), width);
  }
  if (out.data != to.data) move_tile(to, out, width, height);
}

}  // namespace

void move_tile(const Tile& to, const Tile& from, int64_t width, int64_t height) {
  const bool packed = to.is_packed(width, height) && from.is_packed(width, height);
  if (to.dtype != from.dtype && packed) {
    find_cast(to.dtype, from.dtype)(to.data, from.data, width * height);
  } else if (to.dtype != from.dtype) {
    cast_tile(to, from, width, height);
  } else if (packed && height > 1) {
    std::memmove(to.data, from.data, width * height * element_size(to.dtype));
  } else if (!move_short_rows(to, from, width, height) && !move_short_rows(turned(to), turned(from), height, width)) {
    with_width(to.dtype, [&]<class T>(T) { move_elements<sizeof(T)>(to, from, width, height); });
  }
}

void copy_in_order(std::byte* out, const View& view, const Loop<1>& loop, int64_t first, int64_t length) {
  const int64_t end = first + length;
  const int64_t row = loop.size[0];
  while (first < end) {
    const int64_t width = std::min(end - first, row - first % row);
    int64_t height = 1;
    if (width == row && loop.rank > 1) {
      const int64_t rows_left_on_axis = loop.size[1] - first / row % loop.size[1];
      height = std::min((end - first) / row, rows_left_on_axis);
    }
    const int64_t row_step = height > 1 ? loop.stride[1][0] : 0;
    const Tile from{view.data + offset_at(loop, first) * view.width(), view.dtype, loop.stride[0][0], row_step};
    move_tile({out, view.dtype, 1, width}, from, width, height);
    out += width * height * view.width();
    first += width * height;
  }
}

}  // namespace inlay::kernels::cpu
