// Ordinary differential equations.
#pragma once

#include <functional>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

struct OdeOptions {
  double rtol = 1e-7;  ///< each step keeps its estimated error in each element below atol + rtol * |y|
  double atol = 1e-9;
  std::optional<double> max_step = {};  ///< for an `f` with a brief event, which a long step could miss
  int64_t max_steps = 100'000;          ///< the most that may be tried from one of the times to the next
  bool recompute = true;                ///< false keeps the whole graph, so that `f` is not called after the return
};

/// The solution of dy/dt = f(t, y) with y(times[0]) = y0, at each of the times, as [times, y0's shape...]. The times
/// rise or fall, and `t` is 0-d. It takes adaptive steps by the Dormand-Prince method of order 5.
///
/// Gradients reach y0 and what `f` captures. The backward pass of a long solution calls a copy of `f` again, so capture
/// by value whatever may be gone by then.
Tensor odeint(const std::function<Tensor(Tensor t, Tensor y)>& f, const Tensor& y0, const Tensor& times,
              const OdeOptions& options = {}, Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
