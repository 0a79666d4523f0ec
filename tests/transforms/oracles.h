// What jvp and vmap must agree with: backward passes, and loops.
#pragma once

#include <algorithm>

#include "testing.h"

namespace oracles {

using inlay::Tensor;
using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(Tensor)>;

inline Tensor draw(const inlay::Shape& shape) { return inlay::randn(shape, testing::on(inlay::float64)); }

// Empty if they have one shape and dtype, and are close.
inline std::string mismatch(const Tensor& got, const Tensor& want, double tolerance = 1e-9) {
  const bool is_alike = got.shape() == want.shape() && got.dtype() == want.dtype();
  if (is_alike && allclose(got, want, {.rtol = tolerance, .atol = tolerance, .equal_nan = true})) return "";
  return "got " + to_string(got) + "\nwant " + to_string(want);
}

inline Tensor looped(const Function& f, const Tensor& xs) {
  Tensors results;
  for (const Tensor& x : xs.unbind()) results.push_back(f(x.clone()));
  return stack(results);
}

// One backward pass for each element of the result.
inline Tensor jacobian_by_rows(const Function& f, const Tensor& at) {
  const Tensor x = at.detach().requires_grad_();
  const Tensor y = f(x.clone());
  Tensor rows = inlay::zeros({y.numel(), x.numel()}, {x.dtype(), x.device()});
  for (int64_t i = 0; i < y.numel() && y.requires_grad(); ++i)
    rows[i] = grad(y.flatten()[i], x, {.retain_graph = true, .materialize_grads = true}).flatten();
  return rows;
}

inline Tensor tangent_by_backward(const Function& f, const Tensor& x, const Tensor& dx) {
  return jacobian_by_rows(f, x).mv(dx.flatten()).reshape(f(x.clone()).shape());
}

inline bool runs_a_loop(const std::function<void()>& run) {
  const inlay::Trace trace;
  run();
  return std::ranges::count(trace.ops(), "vmap_loop") > 0;
}

}  // namespace oracles

#define CHECK_AGREE(...) CHECK(oracles::mismatch(__VA_ARGS__) == "")
