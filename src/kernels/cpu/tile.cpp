#include "kernels/cpu/tile.h"

#include <cstring>
#include <utility>

namespace inlay::kernels::cpu {
namespace {

template <int Bytes>
void move_elements(Tile to, Tile from, int64_t width, int64_t height) {
  // The inner loop takes the longer way, or else the way in which the side that is not a buffer is consecutive.
  const auto is_turned = [](const Tile& t) { return t.row_step != 0 && std::abs(t.row_step) < std::abs(t.step); };
  const bool down =
      width < short_row / 2 ? height > width : height >= short_row / 2 && (is_turned(from) || is_turned(to));
  if (down) {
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
      std::byte value[Bytes];
      std::memcpy(value, in, Bytes);
#pragma GCC unroll 4
      for (int64_t i = 0; i < width; ++i) std::memcpy(out + i * Bytes, value, Bytes);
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
  TileBuffer before, after;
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
  if (to.dtype != from.dtype)
    return packed ? find_cast(to.dtype, from.dtype)(to.data, from.data, width * height)
                  : cast_tile(to, from, width, height);
  if (packed && height > 1) {
    std::memmove(to.data, from.data, width * height * element_size(to.dtype));
    return;
  }
  switch (element_size(to.dtype)) {
    case 1: return move_elements<1>(to, from, width, height);
    case 2: return move_elements<2>(to, from, width, height);
    case 4: return move_elements<4>(to, from, width, height);
    case 8: return move_elements<8>(to, from, width, height);
    default: return move_elements<16>(to, from, width, height);
  }
}

}  // namespace inlay::kernels::cpu
