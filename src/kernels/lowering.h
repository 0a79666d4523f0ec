// Turns a program's steps into ones that a back end can run as they stand.
#pragma once

#include <algorithm>
#include <bitset>
#include <vector>

#include "kernels/functors.h"
#include "kernels/fused.h"

namespace inlay::kernels {

using StepSet = std::bitset<max_steps>;

// The steps on which the value of step `last` depends, itself included.
inline StepSet steps_needed_for(std::span<const Step> steps, int last) {
  StepSet needed;
  needed.set(last);
  for (int index = last; index >= 0; --index) {
    if (!needed[index]) continue;
    for (const uint8_t operand : steps[index].operands()) needed.set(operand);
  }
  return needed;
}

// Every cast is a step of its own: a map takes its operands in its `compute` dtype (but for a mask), and gives what its
// functor gives. A Select only moves bits, so it "computes" in its own dtype, even a half type.
class LoweredSteps {
 public:
  // Adds the steps that step `last` of the program needs, and gives the place of its value.
  int include(const Program& program, int last) {
    const StepSet needed = steps_needed_for(program.steps, last);
    int places[max_steps] = {};
    for (int index = 0; index <= last; ++index) {
      if (!needed[index]) continue;
      Step step = program.steps[index];
      for (int k = 0; k < step.arity; ++k) step.from[k] = places[step.from[k]];
      places[index] = step.kind == Step::Kind::map ? add_map(step) : add(step);
    }
    return places[last];
  }

  int add(const Step& step) {
    const auto same = std::ranges::find(steps_, step);
    if (same != steps_.end()) return static_cast<int>(same - steps_.begin());
    append(step);
    return size() - 1;
  }
  // Even if it is there already.
  void append(const Step& step) { steps_.push_back(step); }

  int size() const { return static_cast<int>(steps_.size()); }
  // A step names its operands in a byte each, so a back end must decline the steps otherwise.
  bool is_valid() const { return size() <= UINT8_MAX; }
  const Step& operator[](int place) const { return steps_[place]; }

  // For each step, the last that works on its value; or itself if none does.
  std::vector<int> last_uses() const {
    std::vector<int> last(steps_.size());
    for (int place = 0; place < size(); ++place) {
      last[place] = place;
      for (const uint8_t operand : steps_[place].operands()) last[operand] = place;
    }
    return last;
  }

 private:
  int add_cast(int value, DType dtype) {
    if (steps_[value].dtype == dtype) return value;
    return add({.kind = Step::Kind::cast, .dtype = dtype, .arity = 1, .from = {static_cast<uint8_t>(value)}});
  }

  int add_map(Step step) {
    const OpFacts facts = facts_of(step.op);
    if (facts.takes_mask) {
      step.compute = step.dtype;
      return add(step);
    }
    for (int k = 0; k < step.arity; ++k) step.from[k] = add_cast(step.from[k], step.compute);
    const DType wanted = step.dtype;
    step.dtype = facts.result_dtype(step.compute);
    return add_cast(add(step), wanted);
  }

  std::vector<Step> steps_;
};

// Hands out the lowest slot that holds no value that is still needed.
class SlotPool {
 public:
  int take(int needed_until, int now) {
    const auto is_free = [now](int busy_until) { return busy_until < now; };
    auto slot = std::ranges::find_if(busy_until_, is_free);
    if (slot == busy_until_.end()) slot = busy_until_.insert(slot, 0);
    *slot = needed_until;
    return static_cast<int>(slot - busy_until_.begin());
  }
  int size() const { return static_cast<int>(busy_until_.size()); }

 private:
  std::vector<int> busy_until_;
};

}  // namespace inlay::kernels
