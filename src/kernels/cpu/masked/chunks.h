// The packed mask: its bits, then the number set before each chunk. Knowing that, chunks run in parallel.
#pragma once

#include "kernels/cpu/masked/bit_loops.h"
#include "kernels/masked.h"

namespace inlay::kernels::cpu {

struct Chunks {
  explicit Chunks(const PackedMask& packed)
      : length(packed.length),
        count(ceil_div(length, chunk_length)),
        words(reinterpret_cast<uint64_t*>(packed.data)),
        before(reinterpret_cast<int64_t*>(words + ceil_div(length, 64))) {}

  int64_t length_of(int64_t chunk) const { return std::min(chunk_length, length - chunk * chunk_length); }
  Bits operator[](int64_t chunk) const {
    return {words + chunk * chunk_words, length_of(chunk), before[chunk + 1] - before[chunk]};
  }
  int64_t set() const { return before[count]; }

  int64_t length;
  int64_t count;
  uint64_t* words;
  int64_t* before;
};

}  // namespace inlay::kernels::cpu
