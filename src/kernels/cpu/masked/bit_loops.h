// The inner loops of every masked kernel. They walk a chunk of consecutive elements beside its mask, held as bits.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {

inline constexpr int64_t chunk_length = tile_capacity;
inline constexpr int64_t chunk_words = chunk_length / 64;

constexpr uint64_t without_lowest_bit(uint64_t word) { return word & (word - 1); }
// Whether it has both set and clear bits.
constexpr bool is_mixed(uint64_t word) { return word != 0 && word != ~uint64_t{0}; }

// At most chunk_length elements of a mask. The bits past its length are 0.
struct Bits {
  const uint64_t* words;
  int64_t length;
  int64_t set;  // for part of a chunk that is not sparse, the length will do

  // So few are set that visiting them one by one skips most cache lines.
  bool is_sparse() const { return set * 24 < length; }
};

// Where the set bits are. Decoding writes a little past the last.
struct SetPositions {
  uint16_t at[chunk_length + 8];
};

// For one element width. The reach is that of the whole op, which holds a Streaming if it is beyond the cache.
struct BitLoops {
  // out = set ? value : in. `out` may be either. If it `repeats`, the value is 32 bytes that hold one element over and
  // over.
  void (*blend)(std::byte* out, const std::byte* in, const std::byte* value, bool repeats, const Bits& bits,
                Reach reach);
  // compact = the set elements of `dense`, and rest = dense with those zeroed. Either may be null; `rest` may be dense.
  void (*compress)(std::byte* compact, std::byte* rest, const std::byte* dense, const Bits& bits, Reach reach);
  // The reverse, reading up to 32 bytes past the entries. The other elements are kept, or else zeroed.
  void (*expand)(std::byte* dense, const std::byte* compact, const Bits& bits, bool keep, Reach reach);
};
inline constexpr int64_t overrun_bytes = 32;

struct MaskLoops {
  Bits (*pack)(uint64_t* words, const std::byte* mask, int64_t length, Reach reach);
  // Copies `length` bits, from the `first` of `all`; it may read one word past them.
  Bits (*slice)(uint64_t* words, const uint64_t* all, int64_t first, int64_t length);
  int64_t (*count)(const uint64_t* words, int64_t length);
  void (*decode)(SetPositions& positions, const Bits& bits);
  // The sum of the set elements of a float32 or float64 `grad`; `rest` is as for compress.
  double (*split_sum[2])(std::byte* rest, const std::byte* grad, const Bits& bits, Reach reach);
  BitLoops by_width[5];

  const BitLoops& of(DType dtype) const {
    return by_width[std::countr_zero(static_cast<unsigned>(element_size(dtype)))];
  }
};

// Those for the best instruction set that this CPU has.
const MaskLoops& mask_loops();

}  // namespace inlay::kernels::cpu
