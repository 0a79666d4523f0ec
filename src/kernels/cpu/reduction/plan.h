// How a reduction is cut into tasks. The outputs are cut into groups and the reduced positions into chunks, both by
// shape alone, so that the thread count changes no bit. A task is one chunk of one group.
#pragma once

#include "kernels/cpu/reduction/loops.h"

namespace inlay::kernels::cpu {

inline constexpr int64_t task_size = 16384;  // elements, at least

// Some elements of a row-major view. Row r starts at position first + r * row_step.
struct TermRows {
  int64_t first;
  int64_t width;
  int64_t height = 1;
  int64_t row_step = 0;
};

// Terms that are worked out as they are needed, for a row-major view that has no data.
class ComputedTerms {
 public:
  // Writes the rows one after another.
  virtual void compute(std::byte* out, const TermRows& rows) const = 0;
  // Makes `add` ready to do the work of a reducer's `across` or `along`, if it can.
  virtual bool prepare_to_add(const Reducer& reducer, bool across) = 0;
  // Adds the rows to the totals with no buffer between, and with the reducer's bits. It may decline.
  virtual bool add(const Totals& totals, const TermRows& rows) const = 0;
  // Of one term, as parallel_for counts it.
  virtual int64_t cost() const = 0;

 protected:
  ~ComputedTerms() = default;
};

// What is reduced.
struct Terms {
  View view;
  ComputedTerms* computed = nullptr;
};

// Where a plan leaves its results. Those of chunk c go c * outputs elements in.
struct Results {
  const View* values = nullptr;
  const View* positions = nullptr;
  double divisor = 1;  // of the values, if they are floating sums
};

class ReductionPlan {
 public:
  ReductionPlan(const Reducer& reducer, const View& out, const Terms& in);

  // False for computed terms of which a tile would want only a scattered few.
  bool can_run() const;

  // If there are several, their results must be reduced in turn.
  int64_t chunks() const { return std::max<int64_t>(1, ceil_div(reduced_.count, chunk_)); }
  void run(const Results& results) const;

 private:
  void run_task(int64_t chunk, int64_t group, const Results& results) const;
  int64_t fold_tile(const Totals& totals, int64_t base, int64_t outputs, int64_t at, int64_t end) const;
  void fold_computed(const Totals& totals, int64_t first, Tile tile, int64_t width, int64_t height, int64_t at) const;
  void fold(const Totals& totals, Tile tile, int64_t width, int64_t height, int64_t at) const;

  Reducer reducer_;
  View in_;
  const ComputedTerms* computed_;
  Loop<2> kept_;  // the operands are in, then out
  Loop<1> reduced_;
  bool across_;     // whether the rows of a tile run over outputs, rather than over reduced positions
  bool direct_;     // whether the loops can read the input where it lies
  bool terms_add_;  // whether the computed terms can add themselves up
  int64_t group_;
  int64_t chunk_;
  int64_t groups_per_run_;
  int64_t groups_;
};

}  // namespace inlay::kernels::cpu
