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
      if (stream) {
        hn::Stream(bytes, d, to);
      } else {
        hn::Store(bytes, d, to);
      }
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
constexpr int64_t long_run_bytes = 2048;  // so that few of its cache lines are only partly written

// `in` is as long as `out`, or if `repeats` is a pattern two cache lines long whose period divides one.
void write_run(std::byte* out, const std::byte* in, int64_t bytes, bool repeats, bool stream) {
  const int64_t head = std::min<int64_t>(bytes, static_cast<int64_t>(-reinterpret_cast<uintptr_t>(out) % line_bytes));
  const int64_t lines = (bytes - head) / line_bytes;
  const int64_t done = head + lines * line_bytes;
  if (head > 0) std::memcpy(out, in, head);
  HWY_DYNAMIC_DISPATCH(write_lines)(out + head, in + head, repeats ? 0 : line_bytes, lines, stream);
  if (done < bytes) std::memcpy(out + done, in + (repeats ? head : done), bytes - done);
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
  const int64_t width = out.width();
  const auto fill = [&](int64_t begin, int64_t end) {
    // With nothing to read, ordinary stores stay the faster up to about twice the size of the cache.
    Streaming(count * width / 2).fill(out.data + begin * width, value.data, out.dtype, end - begin);
  };
  parallel_for(count, width, fill, line_bytes);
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
    const Streaming streaming(2 * out.numel() * out.width());
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const bool has_long_runs =
          out.dtype == in.dtype && tile[0].step == 1 && tile[1].step == 1 && width * out.width() >= long_run_bytes;
      const bool turns = tiling.transposes() && height > short_row / 2 && !tile[0].is_packed(width, height);
      if (turns) {
        transpose_tile(tile[0], tile[1], width, height);
      } else if (has_long_runs && streaming.on() && out.data != in.data) {
        for (int64_t row = 0; row < height; ++row)
          streaming.copy(tile[0].row(row), tile[1].row(row), width * out.width());
      } else {
        move_tile(tile[0], tile[1], width, height);
      }
    }
  });
}

}  // namespace

Streaming::~Streaming() {
  if (on()) hwy::FlushStream();
}

void Streaming::copy(std::byte* out, const std::byte* in, int64_t bytes) const {
  if (on() && bytes >= longest_short_run) {
    write_run(out, in, bytes, false, true);
  } else {
    std::memcpy(out, in, bytes);
  }
}

void Streaming::fill(std::byte* out, const std::byte* element, DType dtype, int64_t count) const {
  with_width(dtype, [&]<class T>(T) { fill(out, *reinterpret_cast<const T*>(element), count); });
}

void Streaming::fill_from_pattern(std::byte* out, const std::byte* pattern, int64_t bytes) const {
  const bool is_one_byte = std::memcmp(pattern, pattern + 1, element_size(complex128)) == 0;
  if (is_one_byte) {
    std::memset(out, static_cast<int>(pattern[0]), bytes);
  } else {
    write_run(out, pattern, bytes, true, on());
  }
}

void CpuMovement::copy(const View& out, const View& in) {
  const int64_t count = flat_count(out);
  const int64_t given = flat_count(in);
  if (count == 0) return;
  const bool are_both_flat = count > 0 && given == count;
  if (are_both_flat && out.dtype == in.dtype) {
    copy_run(out.data, in.data, count * out.width());
  } else if (are_both_flat) {
    cast_run(out, in, count);
  } else if (given == 1 && in.dtype != out.dtype) {
    alignas(16) std::byte value[element_size(complex128)];
    find_cast(out.dtype, in.dtype)(value, in.data, 1);
    copy(out, {value, out.dtype});
  } else if (given == 1 && count > 0) {
    fill_run(out, in, count);
  } else {
    copy_tiles(out, in);
  }
}

}  // namespace inlay::kernels::cpu
#endif
