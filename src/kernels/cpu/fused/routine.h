// Note [Blocks]. A program runs over a tile one block at a time, and each step is a call of the ordinary inner loop of
// its op. So there is no compiler, and the bits are those of the op run alone. A block is a few kilobytes, so that
// every value between two steps stays in the first-level cache. If the inputs come from main memory it is only one, so
// that the loads of one block overlap the arithmetic of the last.
#pragma once

#include <vector>

#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/fused/tile_inputs.h"
#include "kernels/lowering.h"

namespace inlay::kernels::cpu {

// The calls that compute one step of a program.
class Routine {
 public:
  static constexpr int64_t least_block_bytes = 1024;
  static constexpr int max_slots = 32;

  Routine(const Program& program, int last);

  // Whether a Runner has room for it.
  bool fits() const { return fits_; }
  DType dtype() const { return dtype_; }
  bool is_constant() const { return calls_.empty() && result_ >= first_slot; }
  InputSet inputs() const { return inputs_; }
  // A multiple of 64 elements.
  int64_t block_length() const { return block_length_; }
  // Of one element, as parallel_for counts it.
  int64_t cost() const { return bytes_read_ + arithmetic_; }
  // Whether it is quicker to gather the set elements of the inputs and work on those, than to work on all.
  bool prefers_gathering(const Bits& bits) const;

 private:
  friend class Runner;
  // A place is where a block of values is found: first the inputs, then the slots.
  static constexpr int first_slot = max_inputs;

  struct Call {
    MapFunction map;  // or else
    Cast cast;
    int out;
    int in[max_arity];
  };
  struct Constant {
    int place;
    Step step;
  };

  void add_call(const LoweredSteps& steps, int index, const std::vector<int>& places);

  std::vector<Call> calls_;
  std::vector<Constant> constants_;
  int result_ = 0;
  int slot_count_ = 0;
  DType dtype_;
  InputSet inputs_;
  int64_t block_bytes_ = least_block_bytes;
  int64_t block_length_ = 0;
  int64_t prefetch_length_ = 0;  // the elements that are prefetched before each call
  int64_t bytes_read_ = 0;
  int64_t arithmetic_ = 0;  // in the time that moving a byte within the first-level cache takes
  bool fits_ = false;
};

// What one thread needs to run a routine.
class Runner {
 public:
  Runner(const Routine& routine, TileInputs& inputs);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  // The values for at most a block of the inputs' elements, from `first`. They last until the next call.
  const std::byte* block(int64_t first, int64_t count) { return run(first, count, nullptr); }
  // Writes the values for the inputs' first `count` elements. `out` may be an input.
  void write(std::byte* out, int64_t count);
  // The same, but it leaves `room` unused if the values are in memory already.
  const std::byte* all(std::byte* room, int64_t count);
  // Writes the values where the bits are set, one after another. The inputs must be brought again afterwards.
  void write_set(std::byte* out, const Bits& bits);

 private:
  const std::byte* run(int64_t first, int64_t count, std::byte* out);
  std::byte* slot(int place) { return slots_ + (place - Routine::first_slot) * routine_.block_bytes_; }

  const Routine& routine_;
  TileInputs& inputs_;
  const std::byte* places_[Routine::first_slot + Routine::max_slots];
  alignas(64) std::byte slots_[Routine::max_slots * Routine::least_block_bytes];
};

}  // namespace inlay::kernels::cpu
