// Elementwise ops: brings operands of any layout and dtype to an inner loop. See Note [Tiles].
#include "kernels/cpu/map.h"

#include "kernels/cpu/backend.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/stream.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

// Complex numbers, powers, and real functions where there are no vectors: one element at a time.
struct ScalarLoops {
  template <class F, class T>
  static void run(void* out, const void* a, const void* b, int64_t count) {
    apply_each<F, T>(out, a, b, count);
  }
  template <class F, class T>
  static constexpr decltype(MapLoop::run) of() {
    if constexpr (is_arithmetic<F, T>) {
      return nullptr;
    } else {
      return run<F, T>;
    }
  }
};

[[gnu::noinline]] void map_tiles(const MapLoop& loop, DType compute, const View& out, std::span<const View> in) {
  const Tiling<3> tiling({&out, &in.front(), &in.back()});
  parallel_for(tiling.count(), tiling.area() * loop.cost, [&](int64_t begin, int64_t end) {
    Staging first, second;
    TileBuffer results;
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const Tile a = first.bring(tile[1], compute, width, height);
      const Tile b = in.size() == 1 ? a : second.bring(tile[2], compute, width, height);
      const Tile to = tile[0].is_direct(loop.result, width, height) ? tile[0] : results.packed(loop.result, width);
      if (to.is_packed(width, height) && a.is_packed(width, height) && b.is_packed(width, height)) {
        loop.run(to.data, a.data, b.data, width * height);
      } else {
        for (int64_t row = 0; row < height; ++row) loop.run(to.row(row), a.row(row), b.row(row), width);
      }
      if (to.data != tile[0].data) move_tile(tile[0], to, width, height);
    }
  });
}

void repeat(std::byte* out, const View& number, int64_t count) {
  if (count <= 64) return move_tile({out, number.dtype, 1, 0}, {number.data, number.dtype, 0, 0}, count, 1);
  Streaming(Reach::near).fill(out, number.data, number.dtype, count * number.width());
}

// Row-major operands in the loop's own dtype, or numbers, a page at a time.
[[gnu::noinline]] void map_pieces(const MapLoop& loop, DType compute, const View& out, std::span<const View> in) {
  constexpr int64_t page = 4096;
  const int64_t count = out.numel(), width = element_size(compute), piece = std::min(count, page / width);
  const View* inputs[2] = {&in.front(), &in.back()};
  const int64_t steps[2] = {inputs[0]->numel() == count ? width : 0, inputs[1]->numel() == count ? width : 0};
  const bool in_place = out.data == inputs[0]->data || out.data == inputs[1]->data;
  const auto run = [&](int64_t begin, int64_t end) {
    const Streaming streaming(in_place ? 0 : count * out.width() * 3 / 2);
    alignas(64) std::byte repeated[2][page], results[page];
    const std::byte* from[2];
    for (int k = 0; k < 2; ++k) {
      from[k] = steps[k] != 0 ? inputs[k]->data : repeated[k];
      if (steps[k] == 0) repeat(repeated[k], *inputs[k], piece);
    }
    const int64_t stride = streaming.on() || steps[0] == 0 || steps[1] == 0 ? piece : count;
    for (int64_t at = begin; at < end; at += stride) {
      const int64_t length = std::min(stride, end - at);
      std::byte* to = out.data + at * out.width();
      loop.run(streaming.on() ? results : to, from[0] + at * steps[0], from[1] + at * steps[1], length);
      if (streaming.on()) streaming.copy(to, results, length * out.width());
    }
  };
  parallel_for(count, loop.cost, run, 64);
}

// Runs the op with no planning if every operand is row-major in the loop's own dtype, or is a number.
bool map_flat(const MapLoop& loop, DType compute, const View& out, std::span<const View> in) {
  const int64_t count = flat_count(out);
  if (count < 0 || out.dtype != loop.result) return false;
  bool has_number = false;
  for (const View& input : in) {
    const int64_t given = flat_count(input);
    if (input.dtype != compute || (given != count && given != 1)) return false;
    has_number |= given != count;
  }
  has_number || count > 1024 ? map_pieces(loop, compute, out, in)
                             : loop.run(out.data, in.front().data, in.back().data, count);
  return true;
}

}  // namespace

const MapLoop& find_loop(Op op, DType compute) {
  if (const MapLoop& loop = find_arithmetic_loop(op, compute); loop.run != nullptr) return loop;
  if (const MapLoop& loop = find_math_loop(op, compute); loop.run != nullptr) return loop;
  return MapTable<ScalarLoops>::find(op, compute);
}

void CpuBackend::map(Op op, DType compute, const View& out, std::span<const View> in) {
  const MapLoop& loop = find_loop(op, compute);
  if (!map_flat(loop, compute, out, in)) map_tiles(loop, compute, out, in);
}

}  // namespace inlay::kernels::cpu
