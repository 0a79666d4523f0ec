// What the engine does to a single gradient.
#pragma once

#include "autograd/node.h"

namespace inlay::core {

// Whether nothing else can see the tensor or its storage, which it fills in row-major order.
bool is_exclusive(const Tensor& grad);
// The tensor if it is exclusive, else a copy.
Tensor own(Tensor grad);
// Lets a view that has no history, and no other holder, drop its base, which would stop it being exclusive.
void forget_base(const Tensor& grad);

// Summed over the axes along which `shape` was broadcast to it.
Tensor sum_to(Tensor grad, const Shape& shape);
// In the shape, dtype and device of the node's value.
Tensor fit(Tensor grad, const Node& node);
// target += grad, for a target that may show an element several times, as a view from unfold does.
void add_into(const Tensor& target, const Tensor& grad);
// Given the gradient of a window that shows each element of a tensor once, that of the tensor; undefined if the window
// runs backwards.
Tensor as_whole(const Tensor& grad, const Layout& window, const Shape& whole);

}  // namespace inlay::core
