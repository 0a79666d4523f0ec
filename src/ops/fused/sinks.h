// Kernels other than writes that take over the formula of a pending input. See Note [Pending results]. Each gives
// false, with nothing written, if the input is not taken over or the back end declines.
#pragma once

#include "kernels/backend.h"
#include "tensor/draft.h"

namespace inlay::core {

// As the ReductionKernels.
bool sum_pending(const kernels::View& out, Impl& values, double divisor);
bool find_extreme_of_pending(kernels::Extreme extreme, const kernels::View& out, Impl& values);
// The one element of `out` = the sum or the mean of a read under a mask.
bool sum_under_mask(const kernels::View& out, const DenseRead& read, bool takes_mean);

bool pack_pending(const kernels::PackedMask& packed, Impl& mask);
// `compact` = the cells of `dense` under the mask, of which there are just so many.
bool select_pending(const Array& compact, Impl& dense, kernels::PickedAxes axes, const kernels::PackedMask& packed);

}  // namespace inlay::core
