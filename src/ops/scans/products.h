// What prod shares with other ops.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core {

// For each element, the product of the others along the last axis, with no division.
Tensor products_of_others(const Tensor& x);

}  // namespace inlay::core
