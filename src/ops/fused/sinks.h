// Kernels other than writes that take in a lazy input. See Note [Lazy values]. Each gives false, with nothing written,
// if the input has been completed instead, or the back end declines.
#pragma once

#include "kernels/backend.h"
#include "lazy/lazy.h"

namespace inlay::core {

// As the ReductionKernels.
bool sum_lazy(const kernels::View& out, Impl& values, double divisor);
bool find_extreme_of_lazy(kernels::Extreme extreme, const kernels::View& out, Impl& values);

// The one element of `out` = the sum or the mean of a read under a mask.
bool sum_under_mask(const kernels::View& out, const DenseRead& read, bool takes_mean);

bool pack_lazy(const kernels::PackedMask& packed, Impl& mask);
// `compact` = the cells of `dense` under the mask, of which there are just so many.
bool select_lazy(const Array& compact, Impl& dense, kernels::PickedAxes axes, const kernels::PackedMask& packed);

}  // namespace inlay::core
