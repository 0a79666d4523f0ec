// Note [Blocks]. A program runs over a tile one block at a time, as calls of inner loops: an emitted one for a run of
// steps, or the ordinary one of a step's op. A block is a few kilobytes, so that every value between two calls stays in
// the first-level cache. If the inputs come from main memory it is only one, so that the loads of one block overlap the
// arithmetic of the last.
#pragma once

#include "kernels/cpu/fused/plan.h"

namespace inlay::kernels::cpu {

// The plan of one step of a program, with that program's numbers and sizes.
class Routine {
 public:
  static constexpr int64_t least_block_bytes = 1024;

  Routine(const Program& program, int last);

  // Whether a Runner has room for it.
  bool fits() const { return fits_; }
  DType dtype() const { return dtype_; }
  bool is_constant() const { return plan_->calls.empty() && plan_->result >= Plan::first_slot; }
  InputSet inputs() const { return plan_->inputs; }
  // A multiple of 64 elements.
  int64_t block_length() const { return block_length_; }
  // Of one element, as parallel_for counts it.
  int64_t cost() const { return plan_->bytes_read + plan_->arithmetic; }
  // Whether it is quicker to gather the set elements of the inputs and work on those, than to work on all.
  bool prefers_gathering(const Bits& bits) const;

 private:
  friend class Runner;

  std::shared_ptr<const Plan> plan_;
  std::span<const Step> steps_;
  DType dtype_;
  int64_t block_bytes_ = least_block_bytes;
  int64_t block_length_ = 0;
  int64_t prefetch_length_ = 0;  // the elements that are prefetched before each call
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
  void run_emitted(const Plan::Call& call, std::byte* last_result, int64_t count) const;
  std::byte* slot(int place) { return slots_ + (place - Plan::first_slot) * routine_.block_bytes_; }

  const Routine& routine_;
  const Plan& plan_;
  TileInputs& inputs_;
  const std::byte* places_[Plan::place_count];
  alignas(64) std::byte slots_[Plan::max_slots * Routine::least_block_bytes];
};

}  // namespace inlay::kernels::cpu
