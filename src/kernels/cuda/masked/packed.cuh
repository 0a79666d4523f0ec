// The layout of a packed mask, which gives any position's rank among the set ones in three loads.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace inlay::kernels::cuda {

// A warp takes a chunk, which is a word of bits for each lane. A block packs a group of 32 chunks.
inline constexpr int chunk_length = 32 * warp_size;
inline constexpr int chunks_per_group = 32;
inline constexpr int words_per_group = chunks_per_group * warp_size;

struct Packed {
  explicit Packed(const PackedMask& packed)
      : chunks(ceil_div(packed.length, chunk_length)),
        groups(group_count(chunks)),
        length(packed.length),
        group_ends(reinterpret_cast<int64_t*>(packed.data)),
        bits(reinterpret_cast<uint32_t*>(group_ends + groups)),
        in_group(reinterpret_cast<uint16_t*>(bits + chunks * warp_size)) {}
  Packed() = default;

  static int64_t group_count(int64_t chunks) { return chunks == 0 ? 1 : ceil_div(chunks, chunks_per_group); }
  static int64_t bytes(int64_t length) {
    const int64_t chunks = ceil_div(length, chunk_length);
    return 8 * group_count(chunks) + (4 + 2) * warp_size * chunks;
  }

  // require_count sets this to 0 on a fault, which makes the mask count as clear.
  INLAY_HD int64_t* total() const { return group_ends + groups - 1; }
  // Whether to heed the bits, given the number of entries that there is room for.
  __device__ bool is_usable(int64_t room) const { return *total() > 0 && *total() <= room; }

  __device__ int64_t before_group(int64_t group) const { return group == 0 ? 0 : group_ends[group - 1]; }
  // How many set positions come before this one, or -1 if it is clear.
  __device__ int64_t rank(int64_t position) const {
    const int64_t word = position >> 5;
    const uint32_t bit = 1U << (position & 31);
    const uint32_t found = bits[word];
    if ((found & bit) == 0) return -1;
    return before_group(word / words_per_group) + in_group[word] + __popc(found & (bit - 1));
  }

  int64_t chunks = 0;
  int64_t groups = 0;
  int64_t length = 0;
  int64_t* group_ends = nullptr;  // the set positions in each group and those before it
  uint32_t* bits = nullptr;       // clear past `length`, to the end of the chunk
  uint16_t* in_group = nullptr;   // for each word, the set positions before it in its group
};

}  // namespace inlay::kernels::cuda
