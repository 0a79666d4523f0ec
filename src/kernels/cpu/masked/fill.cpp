// Kernels that take a byte mask. Each tile of it becomes bits on the way to an inner loop; see Note [Tiles].
#include <algorithm>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/complex_part.h"
#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/masked/bit_loops.h"
#include "kernels/cpu/masked/kernels.h"
#include "kernels/cpu/masked/set_cells.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

// Gives a tile's mask as bits, a row at a time or, if the data's rows are adjacent and short, all at once.
class TileMask {
 public:
  explicit TileMask(const View& mask) : reach_(reach_of(4 * mask.numel())) {}

  // Calls body(row, bits), where a row of 0 may stand for the whole tile.
  template <class Body>
  void each(const Tile& mask, int64_t width, int64_t height, bool data_is_packed, const Body& body) {
    if (mask.step == 0 && width >= 64) {  // a row mask: one byte decides each row
      for (int64_t row = 0; row < height; ++row) body(row, uniform(*mask.row(row) != std::byte{0}, width));
      return;
    }
    const bool by_rows = mask.step == 0 && mask.row_step != 0;
    const Tile bytes =
        by_rows ? repeat(mask, width, height) : staging_.bring(mask, bool_, width, height, data_is_packed);
    const Reach reach = bytes.data == mask.data ? reach_ : Reach::near;
    if (data_is_packed && bytes.is_packed(width, height))
      return body(0, loops.pack(words_, bytes.data, width * height, reach));
    for (int64_t row = 0; row < height; ++row) body(row, loops.pack(words_, bytes.row(row), width, reach));
  }

  const MaskLoops& loops = mask_loops();

 private:
  Bits uniform(bool set, int64_t length) {
    static constexpr uint64_t none[chunk_words] = {};
    if (!set) return {none, length, 0};
    std::fill_n(words_, chunk_words, ~uint64_t{0});
    if (length % 64 != 0) words_[length / 64] >>= 64 - length % 64;
    return {words_, length, length};
  }

  // Each row's store runs over into the rows after it, which are written later.
  Tile repeat(const Tile& mask, int64_t width, int64_t height) {
    const std::byte* from = mask.data;
    for (int64_t row = 0, step = mask.row_step; row < height; ++row) {
      const auto set = static_cast<int>(from[row * step]);
      std::byte* to = repeated_ + row * width;
      width <= 8 ? std::memset(to, set, 8) : width <= 32 ? std::memset(to, set, 32) : std::memset(to, set, 64);
    }
    return {repeated_, bool_, 1, width};
  }

  Reach reach_;
  Staging staging_;
  std::byte repeated_[tile_capacity + 64];
  uint64_t words_[chunk_words];
};

bool is_same(const View& a, const View& b) {
  return a.data == b.data && a.rank == b.rank && std::equal(a.shape, a.shape + a.rank, b.shape) &&
         std::equal(a.strides, a.strides + a.rank, b.strides);
}

// A few row-major elements need no plan.
bool fill_few(const View& out, const View& in, const View& mask, const View& value) {
  const int64_t count = flat_count(out);
  if (count < 0 || count > 32 || flat_count(mask) != count) return false;
  const int64_t ins = flat_count(in), values = flat_count(value);
  if ((ins != 1 && ins != count) || (values != 1 && values != count)) return false;
  with_width(out.dtype, [&]<class T>(T) {
    const T *clear = in.as<T>(), *set = value.as<T>();
    const int64_t clear_step = ins > 1 ? 1 : 0, set_step = values > 1 ? 1 : 0;
    const std::byte* flag = mask.data;
    for (T *to = out.as<T>(), *end = to + count; to != end; ++to, ++flag, clear += clear_step, set += set_step)
      *to = *(*flag != std::byte{0} ? set : clear);
  });
  return true;
}

// Nor does one number under a full row-major mask.
[[gnu::noinline]] bool fill_flat(const View& out, const View& in, const View& mask, const View& value) {
  const int64_t count = flat_count(out), width = out.width();
  if (count < 0 || flat_count(mask) != count || flat_count(in) != count || value.numel() != 1) return false;
  std::byte number[32];
  with_width(out.dtype, [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(number), 32 / sizeof(T), *value.as<T>()); });
  const MaskLoops& loops = mask_loops();
  const auto fill = [&](int64_t begin, int64_t end) {
    const Streaming streaming((out.data == in.data ? 1 : 2) * count * width);
    uint64_t words[chunk_words];
    for (int64_t at = begin; at < end; at += chunk_length) {
      const Bits bits = loops.pack(words, mask.data + at, std::min(chunk_length, end - at), reach_of(4 * count));
      if (bits.set > 0 || out.data != in.data)
        loops.of(out.dtype).blend(out.data + at * width, in.data + at * width, number, true, bits, streaming.reach());
    }
  };
  parallel_for(count, 2 * width + 1, fill, 64);
  return true;
}

[[gnu::noinline]] void fill_tiles(const View& out, const View& in, const View& mask, const View& value, bool in_place) {
  const Tiling<4> tiling({&out, &in, &mask, &value});
  const DType type = out.dtype;
  parallel_for(tiling.count(), tiling.area() * (2 * out.width() + 1), [&](int64_t begin, int64_t end) {
    const Streaming streaming((in_place ? 1 : 2) * out.numel() * out.width());
    TileMask bits(mask);
    Staging ins, values;
    Output output;
    const BitLoops& loops = bits.loops.of(type);
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const Tile to = output.open(tile[0], type, width, height, in_place);
      const Tile from = in_place ? to : ins.bring(tile[1], type, width, height, to.is_packed(width, height));
      const Tile fill = values.bring(tile[3], type, width, height, to.is_packed(width, height));
      const bool packed = to.is_packed(width, height) && from.is_packed(width, height) && fill.is_packed(width, height);
      bits.each(tile[2], width, height, packed, [&](int64_t row, const Bits& set) {
        if (!in_place || set.set > 0)
          loops.blend(to.row(row), from.row(row), fill.row(row), false, set, output.reach(streaming.reach()));
      });
      output.close();
    }
  });
}

// One sum for each tile, so that the total does not depend on how threads share them.
double sum_real(const View* rest, const View& grad, const View& mask) {
  const Tiling<3> tiling({&grad, rest != nullptr ? rest : &grad, &mask});
  const DType type = computed(grad.dtype);
  const bool in_place = rest != nullptr && rest->data == grad.data;
  const Scratch<double> sums(backend(), tiling.count());
  parallel_for(tiling.count(), tiling.area() * (2 * grad.width() + 1), [&](int64_t begin, int64_t end) {
    const Streaming streaming((in_place ? 1 : 2) * grad.numel() * grad.width());
    TileMask bits(mask);
    Staging grads;
    Output output;
    const auto split_sum = bits.loops.split_sum[type == float64 ? 1 : 0];
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const Tile to = rest != nullptr ? output.open(tile[1], type, width, height, in_place) : Tile{};
      const Tile from = in_place ? to : grads.bring(tile[0], type, width, height);
      const bool packed = from.is_packed(width, height) && (rest == nullptr || to.is_packed(width, height));
      double sum = 0;
      bits.each(tile[2], width, height, packed, [&](int64_t row, const Bits& set) {
        sum += split_sum(rest != nullptr ? to.row(row) : nullptr, from.row(row), set,
                         rest != nullptr ? output.reach(streaming.reach()) : streaming.reach());
      });
      sums[index] = sum;
      if (rest != nullptr) output.close();
    }
  });
  double sum = 0;
  for (int64_t index = 0; index < tiling.count(); ++index) sum += sums[index];
  return sum;
}

}  // namespace

bool CpuMasked::fill(const View& out, const View& in, const View& mask, const View& value) {
  if (fill_few(out, in, mask, value) || out.numel() == 0 || fill_flat(out, in, mask, value)) return true;
  const bool in_place = is_same(out, in);
  if (!in_place || !fill_set_cells(out, mask, value)) fill_tiles(out, in, mask, value, in_place);
  return true;
}

bool CpuMasked::fill_grad(const View* rest, const View& total, const View& grad, const View& mask) {
  Complex<double> sum{};
  if (grad.numel() > 0 && is_complex(grad.dtype)) {
    sum.re = sum_real(nullptr, ComplexPart(grad, 0).view(), mask);
    sum.im = sum_real(nullptr, ComplexPart(grad, 1).view(), mask);
    Complex<double> zero{};
    if (rest != nullptr) fill(*rest, grad, mask, {reinterpret_cast<std::byte*>(&zero), grad.dtype});
  } else if (grad.numel() > 0) {
    sum.re = sum_real(rest, grad, mask);
  }
  store_as(total.data, total.dtype, sum);
  return true;
}

// The op runs on a whole row, or on just the set elements of a sparse one, in a buffer; only those are written back.
bool CpuMasked::update(Op op, const View& x, const View& mask, const View& number) {
  if (x.numel() == 0 || update_set_cells(op, x, mask, number)) return true;
  const Tiling<2> tiling({&x, &mask});
  const DType type = x.dtype, compute = number.dtype;
  const MapLoop& loop = find_loop(op, compute);
  const Reach reach = without_bypass(reach_of(x.numel() * x.width()));
  const int64_t piece = 2048 / x.width();  // so little that memory is never idle while the op runs
  parallel_for(tiling.count(), tiling.area() * (2 * x.width() + 1), [&](int64_t begin, int64_t end) {
    TileMask bits(mask);
    Output output;
    TileBuffer numbers, results, wide;
    move_tile(numbers.packed(compute, tiling.area()), {number.data, compute, 0, 0}, tiling.area(), 1);
    const auto apply = [&](const std::byte* from, int64_t count) {
      if (type == compute) return loop.run(results.bytes, from, numbers.bytes, nullptr, count);
      find_cast(compute, type)(wide.bytes, from, count);
      loop.run(wide.bytes, wide.bytes, numbers.bytes, nullptr, count);
      find_cast(type, compute)(results.bytes, wide.bytes, count);
    };
    const BitLoops& loops = bits.loops.of(type);
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const Tile to = output.open(tile[0], type, width, height, true);
      bits.each(tile[1], width, height, to.is_packed(width, height), [&](int64_t row, const Bits& set) {
        if (set.set == 0) return;
        if (set.is_sparse()) {
          loops.compress(results.bytes, nullptr, to.row(row), set, Reach::near);
          apply(results.bytes, set.set);
          return loops.expand(to.row(row), results.bytes, set, true, Reach::near);
        }
        for (int64_t first = 0; first < set.length; first += piece) {
          const int64_t length = std::min(piece, set.length - first);
          std::byte* cells = to.row(row) + first * x.width();
          apply(cells, length);
          loops.blend(cells, cells, results.bytes, false, {set.words + first / 64, length, length},
                      output.reach(reach));
        }
      });
      output.close();
    }
  });
  return true;
}

}  // namespace inlay::kernels::cpu
