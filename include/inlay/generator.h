// Random generators as values.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace inlay {

/// All of a generator's state, so a copy draws the same numbers. Generator{seed} draws what manual_seed(seed) does.
struct Generator {
  bool operator==(const Generator&) const = default;

  uint64_t seed = 0;
  uint64_t draws = 0;  ///< the random ops that it has served
};

/// While it lives, every random op of this thread draws from the generator, which must outlive it.
class UseGenerator {
 public:
  [[nodiscard]] explicit UseGenerator(Generator& generator);
  UseGenerator(const UseGenerator&) = delete;
  UseGenerator& operator=(const UseGenerator&) = delete;
  ~UseGenerator();

 private:
  Generator* before_;
};

/// Restarts the generator. A program starts as if it had called manual_seed(0).
void manual_seed(uint64_t seed);
/// The state of the generator that this thread draws from: that of a UseGenerator, or else the program's.
Generator random_state();
void set_random_state(const Generator& state);

}  // namespace inlay
#pragma GCC visibility pop
