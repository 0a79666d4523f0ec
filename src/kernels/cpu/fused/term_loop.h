// One emitted loop that takes a program's values from its inputs, where they lie, into a reduction.
#pragma once

#include "kernels/cpu/fused/plan.h"
#include "kernels/cpu/reduction/plan.h"

namespace inlay::kernels::cpu {

// A call that gives false has done nothing, since the rows are not evenly spaced runs of each input.
class TermLoop {
 public:
  // Only Ending::keep_set takes the program's mask.
  TermLoop(const Program& program, const RowMajorWalks& walks, Ending ending, bool adds_squares = false);

  bool exists() const { return plan_ != nullptr && plan_->fits; }
  // As a sum's reducer would. The totals of a sum across must have room for a multiple of 16.
  bool add(const Totals& totals, const TermRows& terms) const;
  // Writes the values of one row where the mask is set, and a vector beyond them, and counts them.
  bool keep_set(std::byte* out, int64_t& kept, const TermRows& terms) const;

 private:
  bool point_at_inputs(Rows& rows, const TermRows& terms) const;
  void run(Rows& rows, void* out, int64_t row_bytes) const;
  bool add_along(double* totals, const TermRows& terms) const;

  const Program& program_;
  const RowMajorWalks& walks_;
  Ending ending_;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace inlay::kernels::cpu
