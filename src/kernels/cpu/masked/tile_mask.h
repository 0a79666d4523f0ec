// How a mask of bytes reaches the inner loops, which take bits. See Note [Tiles].
#pragma once

#include <algorithm>
#include <cstring>

#include "kernels/cpu/masked/bit_loops.h"

namespace inlay::kernels::cpu {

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
    if (data_is_packed && bytes.is_packed(width, height)) {
      body(0, loops.pack(words_, bytes.data, width * height, reach));
    } else {
      for (int64_t row = 0; row < height; ++row) body(row, loops.pack(words_, bytes.row(row), width, reach));
    }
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

  // A store of a fixed size needs no call. Each row's runs over into the rows after it, which are written later.
  Tile repeat(const Tile& mask, int64_t width, int64_t height) {
    const std::byte* from = mask.data;
    for (int64_t row = 0, step = mask.row_step; row < height; ++row) {
      const auto set = static_cast<int>(from[row * step]);
      std::byte* to = repeated_ + row * width;
      if (width <= 8) {
        std::memset(to, set, 8);
      } else if (width <= 32) {
        std::memset(to, set, 32);
      } else {
        std::memset(to, set, 64);
      }
    }
    return {repeated_, bool_, 1, width};
  }

  Reach reach_;
  Staging staging_;
  std::byte repeated_[tile_capacity + 64];
  uint64_t words_[chunk_words];
};

}  // namespace inlay::kernels::cpu
