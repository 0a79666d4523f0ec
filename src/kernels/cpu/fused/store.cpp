// Writes a program's values, everywhere or under a mask.
#include <optional>

#include "kernels/cpu/fused/kernels.h"
#include "kernels/cpu/fused/one_loop.h"
#include "kernels/cpu/fused/routine.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

using StoreTiling = Tiling<1 + max_inputs>;

bool is_an_input(const View& out, const Program& program) {
  return std::ranges::any_of(program.inputs, [&](const View& input) { return input.data == out.data; });
}

// A lone op does if it only waits for main memory.
bool gains_from_blocks(const View& out, const Program& program) {
  const Step& step = program.steps[program.value];
  const bool is_far = reach_of(2 * out.numel() * out.width()) == Reach::beyond_cache;
  const bool is_costly = step.kind == Step::Kind::map && facts_of(step.op).is_costly && step.dtype == step.compute;
  return step.is_computed() && is_far && !is_costly;
}

// One thread's share.
class Storer {
 public:
  Storer(const View& out, const Program& program, const Routine& values, const Routine* mask)
      : values_(values),
        mask_(mask),
        width_(out.width()),
        target_reach_(without_bypass(reach_of(out.numel() * out.width()))),
        // A line that has just been loaded gains nothing from bypassing the cache.
        streaming_(mask != nullptr || is_an_input(out, program) ? 0 : out.numel() * out.width() * 3 / 2),
        inputs_(program),
        value_runner_(values, inputs_) {
    if (mask != nullptr) mask_runner_.emplace(*mask, inputs_);
  }

  // Long rows are taken one at a time, where they lie.
  void store_by_rows(StoreTiling::Piece piece) {
    const int64_t rows = std::exchange(piece.height, 1);
    for (int64_t row = 0; row < rows; ++row) {
      store(piece);
      if (row + 1 == rows) break;
      for (Tile& tile : piece.operand) tile.data = tile.row(1);
    }
  }

  void store(const StoreTiling::Piece& piece) {
    const auto& [tiles, width, height] = piece;
    const int64_t count = width * height;
    Bits bits = {};
    if (mask_ != nullptr) {
      inputs_.bring(mask_->inputs(), tiles + 1, width, height);
      const std::byte* bytes = mask_runner_->all(room_.bytes, count);
      bits = loops_.pack(words_, bytes, count, bytes == room_.bytes ? Reach::near : target_reach_);
      if (bits.set == 0) return;
    }
    inputs_.bring(values_.inputs(), tiles + 1, width, height);

    const bool is_staged = !tiles[0].is_packed(width, height);
    const Tile to = is_staged ? staged_.packed(tiles[0].dtype, width) : tiles[0];
    if (mask_ != nullptr && bits.set < count) {
      if (is_staged) move_tile(to, tiles[0], width, height);
      write_under(bits, to.data, is_staged ? Reach::near : target_reach_);
    } else if (streaming_.on() && !is_staged) {
      write_past_cache(to.data, count);
    } else {
      value_runner_.write(to.data, count);
    }
    if (is_staged) move_tile(tiles[0], to, width, height);
  }

 private:
  void write_past_cache(std::byte* out, int64_t count) {
    // The first block ends where a cache line does, so that the others write whole lines.
    const auto misalignment = static_cast<int64_t>(reinterpret_cast<uintptr_t>(out) % 64);
    int64_t wanted = values_.block_length() - misalignment / width_;
    for (int64_t first = 0; first < count; first += std::exchange(wanted, values_.block_length())) {
      const int64_t length = std::min(wanted, count - first);
      streaming_.copy(out + first * width_, value_runner_.block(first, length), length * width_);
    }
  }

  void write_under(const Bits& bits, std::byte* out, Reach reach) {
    const BitLoops& loops = loops_.of(values_.dtype());
    if (values_.is_constant()) {
      loops.blend(out, out, value_runner_.block(0, 0), true, bits, reach);
      return;
    }
    if (values_.prefers_gathering(bits)) {
      value_runner_.write_set(room_.bytes, bits);
      loops.expand(out, room_.bytes, bits, true, reach);
      return;
    }
    for (int64_t first = 0; first < bits.length; first += values_.block_length()) {
      const int64_t length = std::min(values_.block_length(), bits.length - first);
      const Bits part{bits.words + first / 64, length, length};
      std::byte* cells = out + first * width_;
      loops.blend(cells, cells, value_runner_.block(first, length), false, part, reach);
    }
  }

  const Routine& values_;
  const Routine* mask_;
  const MaskLoops& loops_ = mask_loops();
  int64_t width_;
  Reach target_reach_;
  Streaming streaming_;
  TileInputs inputs_;
  Runner value_runner_;
  std::optional<Runner> mask_runner_;
  uint64_t words_[chunk_words];
  TileBuffer room_;  // for the mask's bytes, and then for the values under it
  TileBuffer staged_;
};

}  // namespace

bool CpuFused::store(const View& out, const Program& program) {
  if (store_in_one_loop(out, program)) return true;
  if (program.is_single_op() && !gains_from_blocks(out, program)) return false;

  const Routine values(program, program.value);
  std::optional<Routine> mask;
  if (program.has_mask()) mask.emplace(program, program.mask);
  if (!values.fits() || (mask && !mask->fits())) return false;

  constexpr int64_t long_row = 256;
  const StoreTiling tiling(operands_of_store<1 + max_inputs>(out, program));
  const int64_t cost = out.width() + values.cost() + (mask ? mask->cost() : 0);
  parallel_for(tiling.count(), tiling.area() * cost, [&](int64_t begin, int64_t end) {
    Storer storer(out, program, values, mask ? &*mask : nullptr);
    for (int64_t index = begin; index < end; ++index) {
      const StoreTiling::Piece piece = tiling[index];
      if (piece.height > 1 && piece.width >= long_row && !tiling.transposes()) {
        storer.store_by_rows(piece);
      } else {
        storer.store(piece);
      }
    }
  });
  return true;
}

}  // namespace inlay::kernels::cpu
