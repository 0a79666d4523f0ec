// Reductions of real terms, which need not be in memory.
#pragma once

#include "kernels/cpu/reduction/plan.h"

namespace inlay::kernels::cpu {

// As the ReductionKernels, for an `out` that is not empty. They decline computed terms that they would want in an
// order that is slow to compute.
bool sum_real(const View& out, const Terms& in, double divisor);
bool sum_squares_of_floats(const View& out, const Terms& in, double divisor);
bool find_real_extreme(Extreme extreme, const View& out, const Terms& in);
void multiply_floats(const View& out, const View& in);

}  // namespace inlay::kernels::cpu
