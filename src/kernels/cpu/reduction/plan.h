// How a reduction is cut into tasks. The outputs are cut into groups and the reduced positions into chunks, both by
// shape alone, so that the thread count changes no bit. A task is one chunk of one group.
#pragma once

#include "kernels/cpu/reduction/loops.h"

namespace inlay::kernels::cpu {

inline constexpr int64_t task_size = 16384;  // elements, at least

// Where a plan leaves its results. Those of chunk c go c * outputs elements in.
struct Results {
  const View* values = nullptr;
  const View* positions = nullptr;
  double divisor = 1;  // of the values, if they are floating sums
};

class ReductionPlan {
 public:
  ReductionPlan(const Reducer& reducer, const View& out, const View& in);

  // If there are several, their results must be reduced in turn.
  int64_t chunks() const { return std::max<int64_t>(1, ceil_div(reduced_.count, chunk_)); }
  void run(const Results& results) const;

 private:
  void run_task(int64_t chunk, int64_t group, const Results& results) const;
  int64_t fold_tile(const Totals& totals, int64_t base, int64_t outputs, int64_t at, int64_t end) const;

  Reducer reducer_;
  View in_;
  Loop<2> kept_;  // the operands are in, then out
  Loop<1> reduced_;
  bool across_;  // whether the rows of a tile run over outputs, rather than over reduced positions
  bool direct_;  // whether the loops can read the input where it lies
  int64_t group_;
  int64_t chunk_;
  int64_t groups_per_run_;
  int64_t groups_;
};

}  // namespace inlay::kernels::cpu
