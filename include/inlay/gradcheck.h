// Checks gradients against central differences.
#pragma once

#include <string>
#include <vector>

#include "inlay/autograd.h"

#pragma GCC visibility push(default)
namespace inlay {

struct GradcheckOptions {
  int order = 1;       ///< 2 also checks the gradient of the gradient
  bool fast = false;   ///< compare random projections, at a cost that does not grow with the number of elements
  double eps = 1e-6;   ///< the probe's step, scaled up for elements larger than 1
  double atol = 1e-5;  ///< a derivative passes if |analytic - numeric| <= atol + rtol * |numeric|
  double rtol = 1e-4;
  bool forward = false;  ///< also check the tangents that jvp gives
};

struct GradcheckResult {
  explicit operator bool() const { return passed; }

  bool passed = false;
  std::string message;  ///< on failure: the input, the element, both values, the tolerance and any likely cause
};

namespace detail {
GradcheckResult gradcheck(const TensorsFunction& f, const Tensors& inputs, const GradcheckOptions& options,
                          Caller caller);
}

/// gradcheck([](Tensor x, Tensor v) { ... }, {x, v}). The function gets writable double-precision copies, and gives
/// a tensor or a vector of them. Every floating or complex input is checked, whether or not it requires a gradient.
template <class F = Tensor (*)(TensorRef, Caller), size_t Count>
GradcheckResult gradcheck(F f, const Tensor (&inputs)[Count], const GradcheckOptions& options = {},
                          Caller caller = {}) {
  return detail::gradcheck(detail::spread(f, std::make_index_sequence<Count>(), caller),
                           detail::Tensors(inputs, inputs + Count), options, caller);
}
/// The same for a function that takes its inputs as one vector.
template <class F, std::same_as<Tensor> T>
GradcheckResult gradcheck(F f, const std::vector<T>& inputs, const GradcheckOptions& options = {}, Caller caller = {}) {
  return detail::gradcheck(detail::spread(f, std::index_sequence<>(), caller), inputs, options, caller);
}

}  // namespace inlay
#pragma GCC visibility pop
