// Note [Emitted loops]. On x86-64 with AVX2 or AVX-512, a run of cheap steps becomes one loop of machine code, which
// keeps every value in a register. Each step is the very instruction that its own loop would use, with no contraction,
// so the bits are the same. Steps that have no rule, and other processors, use the ordinary loops of Note [Blocks].
#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/cache_bypass.h"
#include "kernels/lowering.h"

namespace inlay::kernels::cpu {

// What this process may emit. It follows the instruction set of the other kernels.
enum class InstructionSet : uint8_t { none, avx2, avx512 };
InstructionSet instruction_set();

// What a loop does with the values of its last step. The endings that add write whole vectors, past a row's end too.
enum class Ending : uint8_t {
  store,
  // In float64, as Note [Order of a sum] has it. It writes the chains, and then the terms that are left over. A row
  // must fill the chains.
  add_along,
  add_across,  // adds each, in float64, to what its write holds
  count,       // adds the number of true ones in a row to the one int64 of its write
  // With AVX-512, for one row, and a Select of 4 or 8 bytes: writes the values under its mask one after another.
  keep_set,
};

// What one loop computes. Its streams are its reads and then its writes.
struct LoopSpec {
  struct Read {
    int step;
    bool is_uniform;  // one element stands for a whole row
  };

  InstructionSet set;
  int lane_bytes;  // 4, or 8 if any step is so wide
  Reach reach;     // beyond the cache, each write must start a cache line, and has elements of 2 bytes or more
  std::vector<Read> reads = {};
  std::vector<int> computed = {};
  std::vector<int> writes = {};
  bool keeps_target = false;  // the last step is a Select between a value and what its write holds already
  Ending ending = Ending::store;
  bool adds_squares = false;
};

// The rows that a loop runs over. A write may be the very same elements as a read.
struct Rows {
  static constexpr int max_streams = 48;

  int64_t width;  // neither is 0
  int64_t height;
  int64_t* kept;  // gets the number that Ending::keep_set wrote
  struct Stream {
    const std::byte* data;
    int64_t row_bytes;
  } streams[max_streams];
};

class EmittedLoop {
 public:
  static bool has_rule(const LoweredSteps& steps, int index, InstructionSet set, int lane_bytes);
  // Null if the system does not let a process run code that it has made.
  static std::unique_ptr<EmittedLoop> emit(const LoweredSteps& steps, const LoopSpec& spec);

  EmittedLoop(void* code, size_t bytes) : code_(code), bytes_(bytes) {}
  EmittedLoop(const EmittedLoop&) = delete;
  EmittedLoop& operator=(const EmittedLoop&) = delete;
  ~EmittedLoop();  // NOLINT(performance-trivially-destructible): only where nothing is emitted

  void run(const Rows& rows) const { reinterpret_cast<void (*)(const Rows*)>(code_)(&rows); }

 private:
  void* code_;
  size_t bytes_;
};

}  // namespace inlay::kernels::cpu
