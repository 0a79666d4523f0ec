// Views that other ops build on.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core {

// `length` elements along an axis, from `start`; all three are in range.
Tensor narrow(const Tensor& t, int axis, int64_t start, int64_t length);

}  // namespace inlay::core
