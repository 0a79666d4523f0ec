// Elementwise ops: brings operands of any layout and dtype to an inner loop. See Note [Tiles].
#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/elementwise/kernels.h"
#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/fused/one_loop.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {
namespace {

// Complex numbers, powers, and real functions where there are no vectors: one element at a time.
struct ScalarLoops {
  template <class F, class T>
  static void run(void* out, const void* a, const void* b, const void* c, int64_t count) {
    apply_each<F, T>(out, a, b, c, count);
  }
  template <class F, class T>
  static constexpr MapFunction of() {
    if constexpr (is_arithmetic<F, T>) {
      return nullptr;
    } else {
      return run<F, T>;
    }
  }
};

// The last input stands in for those that an op does not take.
const View& input(std::span<const View> in, size_t k) { return in[std::min(k, in.size() - 1)]; }

[[gnu::noinline]] void map_tiles(const MapLoop& loop, DType compute, const View& out, std::span<const View> in) {
  const Tiling<1 + max_arity> tiling({&out, &input(in, 0), &input(in, 1), &input(in, 2)});
  parallel_for(tiling.count(), tiling.area() * loop.cost, [&](int64_t begin, int64_t end) {
    Staging staging[max_arity];
    Output output;
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const Tile to = output.open(tile[0], loop.result, width, height, false);
      Tile from[max_arity];
      bool all_packed = to.is_packed(width, height);
      for (size_t k = 0; k < max_arity; ++k) {
        from[k] = k < in.size() ? staging[k].bring(tile[1 + k], loop.input_dtype(k, compute), width, height) : from[0];
        all_packed &= from[k].is_packed(width, height);
      }
      if (all_packed) {
        loop.run(to.data, from[0].data, from[1].data, from[2].data, width * height);
      } else {
        for (int64_t row = 0; row < height; ++row)
          loop.run(to.row(row), from[0].row(row), from[1].row(row), from[2].row(row), width);
      }
      output.close();
    }
  });
}

// Row-major operands in the loop's own dtypes, or numbers, a page at a time.
[[gnu::noinline]] void map_pages(const MapLoop& loop, DType compute, const View& out, std::span<const View> in) {
  constexpr int64_t page_bytes = 4096;
  const int64_t count = out.numel();
  const int64_t page = std::min(count, page_bytes / element_size(compute));
  int64_t steps[max_arity] = {};  // in bytes, and 0 for a number
  bool in_place = false;
  bool has_number = false;
  for (size_t k = 0; k < in.size(); ++k) {
    steps[k] = in[k].numel() == count ? in[k].width() : 0;
    has_number |= steps[k] == 0;
    in_place |= in[k].data == out.data;
  }

  const auto run = [&](int64_t begin, int64_t end) {
    const Streaming streaming(in_place ? 0 : count * out.width() * 3 / 2);
    const bool starts_a_line = reinterpret_cast<uintptr_t>(out.data) % 64 == 0;
    if (streaming.on() && loop.run_past_cache != nullptr && starts_a_line && !has_number) {
      const auto at = [&](const View& view) { return view.data + begin * view.width(); };
      loop.run_past_cache(at(out), at(in.front()), at(input(in, 1)), at(in.back()), end - begin);
      return;
    }
    alignas(64) std::byte repeated[max_arity][page_bytes];
    alignas(64) std::byte results[page_bytes];
    const std::byte* from[max_arity] = {};
    for (size_t k = 0; k < in.size(); ++k) {
      from[k] = steps[k] != 0 ? in[k].data : repeated[k];
      if (steps[k] == 0) Streaming(Reach::near).fill(repeated[k], in[k].data, in[k].dtype, page);
    }
    const int64_t stride = streaming.on() || has_number ? page : count;
    for (int64_t at = begin; at < end; at += stride) {
      const int64_t length = std::min(stride, end - at);
      std::byte* to = out.data + at * out.width();
      loop.run(streaming.on() ? results : to, from[0] + at * steps[0], from[1] + at * steps[1], from[2] + at * steps[2],
               length);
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
  for (size_t k = 0; k < in.size(); ++k) {
    const int64_t given = flat_count(in[k]);
    if (in[k].dtype != loop.input_dtype(k, compute) || (given != count && given != 1)) return false;
    has_number |= given != count;
  }
  constexpr int64_t too_few_to_share = 1024;
  if (has_number || count > too_few_to_share) {
    map_pages(loop, compute, out, in);
  } else {
    loop.run(out.data, in.front().data, input(in, 1).data, in.back().data, count);
  }
  return true;
}

}  // namespace

const MapLoop& find_loop(Op op, DType compute) {
  if (const MapLoop& loop = find_arithmetic_loop(op, compute); loop.run != nullptr) return loop;
  if (const MapLoop& loop = find_math_loop(op, compute); loop.run != nullptr) return loop;
  return MapTable<ScalarLoops>::find(op, compute);
}

void CpuElementwise::map(Op op, DType compute, const View& out, std::span<const View> in) {
  const MapLoop& loop = find_loop(op, compute);
  if (!map_flat(loop, compute, out, in) && !map_in_one_loop(out, op, compute, in, nullptr))
    map_tiles(loop, compute, out, in);
}

}  // namespace inlay::kernels::cpu
