// A convolution is linear in its images and in its weight. So it and its two gradients are three ops, and the gradients
// of each are the other two. Tensors have three sides, and one dtype.
#pragma once

#include "ops/windows/sides.h"

namespace inlay::core {

struct ConvolutionPlan {
  Shape in;
  Shape weight;
  Shape out;
  kernels::Slides window;
  int64_t groups;
};

Tensor convolved(const ConvolutionPlan& plan, const Tensor& in, const Tensor& weight);
// Which is the transposed convolution.
Tensor spread_to_input(const ConvolutionPlan& plan, const Tensor& out, const Tensor& weight);

}  // namespace inlay::core
