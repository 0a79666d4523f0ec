// out = mask ? value : in.
#include <algorithm>

#include "kernels/cpu/fused/one_loop.h"
#include "kernels/cpu/masked/kernels.h"
#include "kernels/cpu/masked/set_cells.h"
#include "kernels/cpu/masked/tile_mask.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

// One element, in the form that BitLoops::blend repeats.
struct RepeatedValue {
  explicit RepeatedValue(const View& value) {
    with_width(value.dtype, [&]<class T>(T) { repeat_element(bytes, *value.as<T>(), size / sizeof(T)); });
  }

  static constexpr size_t size = 32;
  std::byte bytes[size];
};

bool is_same(const View& a, const View& b) {
  return a.data == b.data && a.rank == b.rank && std::equal(a.shape, a.shape + a.rank, b.shape) &&
         std::equal(a.strides, a.strides + a.rank, b.strides);
}

// A few row-major elements need no plan.
bool fill_few(const View& out, const View& in, const View& mask, const View& value) {
  const int64_t count = flat_count(out);
  if (count < 0 || count > 32 || flat_count(mask) != count) return false;
  const int64_t ins = flat_count(in);
  const int64_t values = flat_count(value);
  if ((ins != 1 && ins != count) || (values != 1 && values != count)) return false;
  with_width(out.dtype, [&]<class T>(T) {
    const T* clear = in.as<T>();
    const T* set = value.as<T>();
    const int64_t clear_step = ins > 1 ? 1 : 0;
    const int64_t set_step = values > 1 ? 1 : 0;
    const std::byte* flags = mask.data;
    T* results = out.as<T>();
    for (int64_t i = 0; i < count; ++i) {
      const T* chosen = flags[i] != std::byte{0} ? set + i * set_step : clear + i * clear_step;
      results[i] = *chosen;
    }
  });
  return true;
}

// Nor does one number under a full row-major mask.
[[gnu::noinline]] bool fill_flat(const View& out, const View& in, const View& mask, const View& value) {
  const int64_t count = flat_count(out);
  const int64_t width = out.width();
  if (count < 0 || flat_count(mask) != count || flat_count(in) != count || value.numel() != 1) return false;
  const RepeatedValue number(value);
  const MaskLoops& loops = mask_loops();
  const auto fill = [&](int64_t begin, int64_t end) {
    const Streaming streaming((out.data == in.data ? 1 : 2) * count * width);
    uint64_t words[chunk_words];
    for (int64_t at = begin; at < end; at += chunk_length) {
      const Bits bits = loops.pack(words, mask.data + at, std::min(chunk_length, end - at), reach_of(4 * count));
      if (bits.set > 0 || out.data != in.data)
        loops.of(out.dtype).blend(out.data + at * width, in.data + at * width, number.bytes, true, bits,
                                  streaming.reach());
    }
  };
  parallel_for(count, 2 * width + 1, fill, 64);
  return true;
}

[[gnu::noinline]] void fill_tiles(const View& out, const View& in, const View& mask, const View& value, bool in_place) {
  const Tiling<4> tiling({&out, &in, &mask, &value});
  const DType type = out.dtype;
  const bool repeats = value.numel() == 1;
  RepeatedValue number(value);
  parallel_for(tiling.count(), tiling.area() * (2 * out.width() + 1), [&](int64_t begin, int64_t end) {
    const Streaming streaming((in_place ? 1 : 2) * out.numel() * out.width());
    TileMask bits(mask);
    Staging ins;
    Staging values;
    Output output;
    const BitLoops& loops = bits.loops.of(type);
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const Tile to = output.open(tile[0], type, width, height, in_place);
      const Tile from = in_place ? to : ins.bring(tile[1], type, width, height, to.is_packed(width, height));
      const Tile fill = repeats ? Tile{number.bytes, type, 0, 0}
                                : values.bring(tile[3], type, width, height, to.is_packed(width, height));
      const bool packed =
          to.is_packed(width, height) && from.is_packed(width, height) && (repeats || fill.is_packed(width, height));
      bits.each(tile[2], width, height, packed, [&](int64_t row, const Bits& set) {
        if (!in_place || set.set > 0)
          loops.blend(to.row(row), from.row(row), fill.row(row), repeats, set, output.reach(streaming.reach()));
      });
      output.close();
    }
  });
}

}  // namespace

bool CpuMasked::fill(const View& out, const View& in, const View& mask, const View& value) {
  if (fill_few(out, in, mask, value) || out.numel() == 0) return true;
  const bool in_place = is_same(out, in);
  if (in_place && map_in_one_loop(out, std::nullopt, out.dtype, {&value, 1}, &mask)) return true;
  if (fill_flat(out, in, mask, value)) return true;
  if (in_place && fill_set_cells(out, mask, value)) return true;
  fill_tiles(out, in, mask, value, in_place);
  return true;
}

}  // namespace inlay::kernels::cpu
