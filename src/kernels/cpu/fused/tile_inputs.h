// A tile's worth of each of a program's inputs, as consecutive elements. See Note [Tiles].
#pragma once

#include <bitset>

#include "kernels/cpu/masked/bit_loops.h"
#include "kernels/cpu/tile.h"
#include "kernels/fused.h"

namespace inlay::kernels::cpu {

using InputSet = std::bitset<max_inputs>;

// Operand 0 is the output, and the inputs follow. The rest are empty views.
template <int N>
std::array<const View*, N> operands_of_store(const View& out, const Program& program) {
  static constexpr View absent;
  std::array<const View*, N> views;
  views.fill(&absent);
  views[0] = &out;
  for (size_t k = 0; k < program.inputs.size(); ++k) views[1 + k] = &program.inputs[k];
  return views;
}

// How to find the elements of each input in the row-major order of a program's values.
struct RowMajorWalks {
  explicit RowMajorWalks(const Program& program);

  Loop<1> of_input[max_inputs];
  bool is_slow = false;  // an input is transposed, so that each of its elements would cost a cache line
};

// Inputs that are being read from main memory.
class Streams {
 public:
  void add(const std::byte* data, int64_t width) { streams_[count_++] = {data, width}; }
  // For what will be read some time after `count` elements from `first`.
  void prefetch(int64_t first, int64_t count) const {
    for (const Stream& stream : std::span(streams_, count_))
      prefetch_ahead_of(stream.data + first * stream.width, count * stream.width);
  }

 private:
  struct Stream {
    const std::byte* data;
    int64_t width;
  };

  Stream streams_[max_inputs];
  size_t count_ = 0;
};

class TileInputs {
 public:
  static bool has_room_for(const Program& program);
  // Whether they are so large that they come from main memory.
  static bool are_far(const Program& program);

  explicit TileInputs(const Program& program);
  TileInputs(const TileInputs&) = delete;
  TileInputs& operator=(const TileInputs&) = delete;

  // Each of these makes some elements of the wanted inputs the current ones: a tile of each,
  void bring(InputSet wanted, const Tile* tiles, int64_t width, int64_t height);
  // at most tile_capacity in row-major order,
  void bring(InputSet wanted, const RowMajorWalks& walks, int64_t first, int64_t count);
  // or those of the current ones where the bits are set.
  void keep_set(InputSet wanted, const Bits& bits);

  const std::byte* data(int input) const { return inputs_[input].data; }
  // Points at the current elements from `first`, and gives those that are worth prefetching.
  Streams point_at(const std::byte** pointers, InputSet wanted, int64_t first) const;

 private:
  static constexpr int64_t room_bytes = max_inputs * tile_capacity * sizeof(double);

  // What a buffer holds. A broadcast input is the same in many tiles, and is staged only once for them.
  struct Contents {
    bool operator==(const Contents&) const = default;

    const std::byte* source = nullptr;
    int64_t width = 0;
    int64_t height = 0;
  };
  struct Input {
    const std::byte* data;
    std::byte* buffer;
    int64_t width;  // in bytes
    bool is_far;    // from the core, and so worth prefetching
    Contents staged;
  };

  void bring(int input, const Tile& tile, int64_t width, int64_t height);

  std::span<const View> views_;
  Input inputs_[max_inputs];
  alignas(64) std::byte room_[room_bytes];
};

}  // namespace inlay::kernels::cpu
