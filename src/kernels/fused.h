// Kernels that run a list of elementwise steps in one pass over memory. See Note [Lazy values] in lazy/lazy.h.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "kernels/elementwise.h"
#include "kernels/masked.h"
#include "kernels/reduction.h"

namespace inlay::kernels {

inline constexpr int max_steps = 64;
inline constexpr int max_inputs = 10;

// One value for each element, which is that of an input, a constant, or a function of earlier steps.
struct Step {
  enum class Kind : uint8_t { input, constant, cast, map };

  std::span<const uint8_t> operands() const { return {from.data(), arity}; }
  bool is_computed() const { return kind == Kind::cast || kind == Kind::map; }
  bool operator==(const Step&) const = default;

  Kind kind;
  DType dtype;  // of its value; never for storage only
  uint8_t arity = 0;
  std::array<uint8_t, max_arity> from = {};  // the steps that it works on

  uint8_t input = 0;  // its place among the inputs
  // As ElementwiseKernels::map takes them. The two choices of a Select are in the step's dtype.
  DType compute = {};
  Op op = {};
  alignas(8) std::array<std::byte, 16> constant = {};
};

struct Program {
  static constexpr int no_mask = -1;

  bool has_mask() const { return mask != no_mask; }
  // Whether it is no more than one op, which has a kernel of its own.
  bool is_single_op() const { return std::ranges::count_if(steps, &Step::is_computed) + (has_mask() ? 1 : 0) <= 1; }

  View values;                   // the row-major view that would hold them; it is not empty, and has no data
  std::span<const View> inputs;  // they broadcast to it, and none is immediate
  std::span<const Step> steps;
  int value;           // the step that gives the values
  int mask = no_mask;  // a bool step that says which of them count
};

// Each step gives the bits that its own kernel would. All are optional, and only those that say so take a mask.
class FusedKernels {
 public:
  virtual ~FusedKernels() = default;

  // out = the values, where the mask (if there is one) is set. `out` has their shape and dtype, and may be an input.
  virtual bool store(const View& /*out*/, const Program& /*program*/) { return false; }

  // As the ReductionKernels of these names, and with the same bits.
  virtual bool sum(const View& /*out*/, const Program& /*program*/, double /*divisor*/) { return false; }
  virtual bool find_extreme(Extreme /*extreme*/, const View& /*out*/, const Program& /*program*/) { return false; }
  // The one element of `out` = the sum or the mean of the values where the mask is set.
  virtual bool masked_sum(const View& /*out*/, const Program& /*program*/, bool /*takes_mean*/) { return false; }

  // Packs bool values.
  virtual bool pack(const PackedMask& /*packed*/, const Program& /*program*/) { return false; }
  // The row-major `compact` = the values where a packed mask of their shape is set, which it holds exactly.
  virtual bool gather(const View& /*compact*/, const Program& /*program*/, const PackedMask& /*packed*/) {
    return false;
  }
};

}  // namespace inlay::kernels
