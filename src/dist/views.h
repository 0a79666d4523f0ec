// Views of sharded tensors, which never move an element.
#pragma once

#include "dist/spread.h"

namespace inlay::dist {

// For integers, slices and None, with an index for every axis that the user sees.
Spread basic_view(const Spread& x, const std::vector<Index>& indices);
// Of the axes that the user sees, which must be a permutation.
Spread permuted(const Spread& x, const Shape& axes);

}  // namespace inlay::dist
