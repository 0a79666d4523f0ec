#include "kernels/cpu/tile.h"

#include <cstring>
#include <utility>

#include "kernels/cpu/walk.h"

namespace inlay::kernels::cpu {
namespace {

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
  for (int64_t row = 0; row < height; ++row) {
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
  } else {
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
