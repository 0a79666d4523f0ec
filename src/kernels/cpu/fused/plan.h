// The calls that compute a program's values. They depend on its steps alone, so a loop that runs a statement again,
// with other tensors and numbers, finds them ready.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/fused/emitted.h"
#include "kernels/cpu/fused/tile_inputs.h"

namespace inlay::kernels::cpu {

struct Goal {
  int value;
  // For a plan that must be one emitted loop, which runs over the inputs where they lie.
  bool is_one_loop = false;
  int mask = Program::no_mask;  // where it is clear, the value is that of the target
  Reach reach = Reach::near;
  InputSet uniform = {};  // the inputs that are the same all along a row
  Ending ending = Ending::store;
  bool adds_squares = false;
};

class Plan {
 public:
  static constexpr int max_slots = 32;
  // A place is where a block of values is found: an input, the target of a masked write, a slot, or the constant of one
  // of the program's steps.
  static constexpr int target = max_inputs;
  static constexpr int first_slot = target + 1;
  static constexpr int first_constant = first_slot + max_slots;
  static constexpr int place_count = first_constant + max_steps;

  // It has one of the three functions. Its last place is that of its last result.
  struct Call {
    MapFunction map = nullptr;
    Cast cast = nullptr;
    std::unique_ptr<EmittedLoop> loop = {};
    std::vector<uint8_t> places = {};
  };
  // A constant that an ordinary loop reads, and so needs a whole block of.
  struct Repeated {
    int step;
    int place;
  };

  // From a cache of bounded size, which threads share. The reference lasts until this thread asks again.
  static const std::shared_ptr<const Plan>& of(const Program& program, const Goal& goal);

  std::string key;    // by which that cache knows it
  bool fits = false;  // if not, it cannot run
  std::vector<Call> calls;
  std::vector<Repeated> repeated;
  int result = 0;  // its place
  int slot_count = 0;
  InputSet inputs;
  int64_t widest = 1;      // the bytes of an element, among the values that pass through memory
  int64_t bytes_read = 0;  // for one element
  int64_t arithmetic = 0;  // in the time that moving a byte within the first-level cache takes
};

Plan make_plan(const Program& program, const Goal& goal, InstructionSet set);

}  // namespace inlay::kernels::cpu
