// Holds an op in float32, where it may have kernels, to itself in float64.
#pragma once

#include "testing.h"

namespace testing {

using Tensors = std::vector<inlay::Tensor>;
using Function = std::function<inlay::Tensor(const Tensors&)>;

// The result, and the gradient of each input under fixed, uneven weights.
inline Tensors with_gradients(const Function& f, const Tensors& inputs) {
  Tensors leaves;
  for (const inlay::Tensor& input : inputs) leaves.push_back(input.detach().requires_grad_());
  const inlay::Tensor out = f(leaves);
  const inlay::Tensor weights = inlay::arange(out.numel(), {inlay::float64, out.device()}).cos().reshape(out.shape());
  Tensors all = inlay::grad({out}, leaves, {weights.to(out.dtype())});
  all.insert(all.begin(), out.detach());
  return all;
}

// Each error is measured against the largest element.
inline void check_against_float64(const Function& f, const Tensors& inputs) {
  Tensors wide;
  for (const inlay::Tensor& input : inputs) wide.push_back(input.to(inlay::float64));
  const Tensors got = with_gradients(f, inputs);
  const Tensors want = with_gradients(f, wide);
  for (size_t i = 0; i < want.size(); ++i) {
    INFO((i == 0 ? "the result" : "the gradient of input " + std::to_string(i - 1)));
    REQUIRE(got[i].shape() == want[i].shape());
    CHECK((got[i] - want[i]).abs().max().item<double>() <= 2e-5 * want[i].abs().max().item<double>());
  }
}

}  // namespace testing
