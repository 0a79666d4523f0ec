// Copies, casts and fills.
#include <cstring>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/movement/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/movement/copy.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Writes whole, aligned cache lines, advancing `in` by `in_step` bytes for each. With `stream` they bypass the cache,
// which saves reading what they held.
void write_lines(std::byte* out, const std::byte* in, int64_t in_step, int64_t lines, bool stream) {
  const hn::CappedTag<uint8_t, 64> d;
  for (int64_t line = 0; line < lines; ++line, out += 64, in += in_step) {
    if constexpr (hn::MaxLanes(d) == 1) {
      std::memcpy(out, in, 64);
      continue;
    }
    for (size_t i = 0; i < 64; i += hn::Lanes(d)) {
      const auto bytes = hn::LoadU(d, reinterpret_cast<const uint8_t*>(in + i));
      auto* to = reinterpret_cast<uint8_t*>(out + i);
      stream ? hn::Stream(bytes, d, to) : hn::Store(bytes, d, to);
    }
  }
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {
namespace {

HWY_EXPORT(write_lines);

constexpr int64_t line_bytes = 64;

// `in` is as long as `out`, or if `repeats` is a pattern two cache lines long whose period divides one.
void write_run(std::byte* out, const std::byte* in, int64_t bytes, bool repeats, bool stream) {
  const int64_t head = std::min<int64_t>(bytes, static_cast<int64_t>(-reinterpret_cast<uintptr_t>(out) % line_bytes));
  const int64_t lines = (bytes - head) / line_bytes, done = head + lines * line_bytes;
  std::memcpy(out, in, head);
  HWY_DYNAMIC_DISPATCH(write_lines)(out + head, in + head, repeats ? 0 : line_bytes, lines, stream);
  std::memcpy(out + done, in + (repeats ? head : done), bytes - done);
}

void copy_run(std::byte* out, const std::byte* in, int64_t bytes) {
  if (out == in) return;
  parallel_for(
      bytes, 2,
      [&](int64_t begin, int64_t end) {
        const Streaming streaming(2 * bytes);
        streaming.copy(out + begin, in + begin, end - begin);
      },
      line_bytes);
}

void fill_run(const View& out, const View& value, int64_t count) {
  const int64_t bytes = count * out.width();
  parallel_for(
      bytes, 1,
      [&](int64_t begin, int64_t end) { Streaming(bytes).fill(out.data + begin, value.data, out.dtype, end - begin); },
      line_bytes);
}

void cast_run(const View& out, const View& in, int64_t count) {
  const Cast cast = find_cast(out.dtype, in.dtype);
  parallel_for(
      count, out.width() + in.width(),
      [&](int64_t begin, int64_t end) {
        cast(out.data + begin * out.width(), in.data + begin * in.width(), end - begin);
      },
      line_bytes);
}

// Written straight down the output's columns, rows a power of two apart would evict each other from the cache.
[[gnu::noinline]] void transpose_tile(const Tile& to, const Tile& from, int64_t width, int64_t height) {
  TileBuffer buffer;
  const Tile turned = buffer.packed(from.dtype, width);
  for (int64_t row = 0; row < height && to.step == 1; ++row)
    for (int64_t at = 0; at < width * element_size(to.dtype); at += line_bytes) __builtin_prefetch(to.row(row) + at, 1);
  move_tile(turned, from, width, height);
  move_tile(to, turned, width, height);
}

void copy_tiles(const View& out, const View& in) {
  const Tiling<2> tiling({&out, &in});
  parallel_for(tiling.count(), tiling.area() * (out.width() + in.width()), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const bool turns = tiling.transposes() && height > short_row / 2 && !tile[0].is_packed(width, height);
      (turns ? transpose_tile : move_tile)(tile[0], tile[1], width, height);
    }
  });
}

}  // namespace

Streaming::~Streaming() {
  if (on()) hwy::FlushStream();
}

void Streaming::copy(std::byte* out, const std::byte* in, int64_t bytes) const {
  if (on() && bytes >= 8 * line_bytes) return write_run(out, in, bytes, false, true);
  std::memcpy(out, in, bytes);
}

void Streaming::fill(std::byte* out, const std::byte* element, DType dtype, int64_t bytes) const {
  if (bytes <= 8 * line_bytes) {
    return with_width(dtype, [&]<class T>(T value) {
      std::memcpy(&value, element, sizeof value);
      for (int64_t at = 0; at < bytes; at += sizeof value) std::memcpy(out + at, &value, sizeof value);
    });
  }
  std::byte pattern[2 * line_bytes];
  with_width(dtype, [&]<class T>(T value) {
    std::memcpy(&value, element, sizeof value);
    for (size_t at = 0; at < sizeof pattern; at += sizeof value) std::memcpy(pattern + at, &value, sizeof value);
  });
  if (std::memcmp(pattern, pattern + 1, 16) == 0) return void(std::memset(out, static_cast<int>(pattern[0]), bytes));
  write_run(out, pattern, bytes, true, on());
}

void CpuMovement::copy(const View& out, const View& in) {
  const int64_t count = flat_count(out), given = flat_count(in);
  if (count == 0) return;
  if (count > 0 && given == count)
    return out.dtype == in.dtype ? copy_run(out.data, in.data, count * out.width()) : cast_run(out, in, count);
  if (given == 1 && in.dtype != out.dtype) {
    alignas(16) std::byte value[element_size(complex128)];
    find_cast(out.dtype, in.dtype)(value, in.data, 1);
    return copy(out, {value, out.dtype});
  }
  count > 0 && given == 1 ? fill_run(out, in, count) : copy_tiles(out, in);
}

}  // namespace inlay::kernels::cpu
#endif
