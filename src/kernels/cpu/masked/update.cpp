// x = mask ? op(x, number) : x, in one pass.
#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/fused/one_loop.h"
#include "kernels/cpu/masked/kernels.h"
#include "kernels/cpu/masked/set_cells.h"
#include "kernels/cpu/masked/tile_mask.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {

// The op runs on a whole row, or on just the set elements of a sparse one, in a buffer; only those are written back.
bool CpuMasked::update(Op op, const View& x, const View& mask, const View& number) {
  if (x.numel() == 0 || update_set_cells(op, x, mask, number)) return true;
  if (map_in_one_loop(x, op, number.dtype, std::array{x, number}, &mask)) return true;
  const Tiling<2> tiling({&x, &mask});
  const DType type = x.dtype;
  const DType compute = number.dtype;
  const MapLoop& loop = find_loop(op, compute);
  const Reach reach = without_bypass(reach_of(x.numel() * x.width()));
  const int64_t piece = 2048 / x.width();  // so little that memory is never idle while the op runs
  parallel_for(tiling.count(), tiling.area() * (2 * x.width() + 1), [&](int64_t begin, int64_t end) {
    TileMask bits(mask);
    Output output;
    TileBuffer numbers;
    TileBuffer results;
    TileBuffer wide;
    move_tile(numbers.packed(compute, tiling.area()), {number.data, compute, 0, 0}, tiling.area(), 1);
    const auto apply = [&](const std::byte* from, int64_t count) {
      if (type == compute) {
        loop.run(results.bytes, from, numbers.bytes, nullptr, count);
        return;
      }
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
          loops.expand(to.row(row), results.bytes, set, true, Reach::near);
          return;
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
