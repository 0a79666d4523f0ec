// Views that other ops build on.
#pragma once

#include "inlay/tensor.h"

namespace inlay::core {

// As wrap_axis, but it refuses a 0-d tensor.
int existing_axis(const Tensor& t, int64_t axis);

// `length` elements along an axis, from `start`; all three are in range.
Tensor narrow(const Tensor& t, int axis, int64_t start, int64_t length);

}  // namespace inlay::core
