// How the transforms along one or two axes pass their arguments to the general ones.
#pragma once

#include <optional>

#include "inlay/tensor.h"

namespace inlay::core {

Axes as_lengths(std::optional<int64_t> length);
// The axes, once it is clear that they are two and that x has as many.
Axes axes_of_plane(const Tensor& x, const Axes& axes);

// x with that length along an axis: cut, or padded with zeros at the end. This records.
Tensor with_length(const Tensor& x, int axis, int64_t length);

}  // namespace inlay::core
