#include "autograd/anomaly.h"

#include <algorithm>
#include <cmath>

#include "inlay/elementwise.h"

namespace inlay::core {
namespace {

const char* name_of(Flaw flaw) { return flaw == Flaw::nan ? "a NaN" : "an infinity"; }

Flaw flaw_of(double x) {
  if (std::isnan(x)) return Flaw::nan;
  return std::isinf(x) ? Flaw::infinity : Flaw::none;
}

}  // namespace

Flaw flaw_of(const Array& array) {
  if (!is_differentiable(array.dtype) || is_meta(array.device())) return Flaw::none;
  const Unjudged unjudged;
  const Tensor t = wrap({array.storage, array.layout.without_repeats(), array.dtype});
  if (isnan(t).sum().item<bool>()) return Flaw::nan;
  return isinf(t).sum().item<bool>() ? Flaw::infinity : Flaw::none;
}

Flaw worst_flaw(std::span<const Input> inputs) {
  Flaw worst = Flaw::none;
  for (const Input& input : inputs) {
    if (input.tensor != nullptr) worst = std::max(worst, flaw_of(*input.tensor));
    if (input.number != nullptr)
      worst = std::max({worst, flaw_of(input.number->real()), flaw_of(input.number->imag())});
  }
  return worst;
}

void check_forward(const Array& result, Flaw in_inputs) {
  if (const Flaw flaw = flaw_of(result); flaw > in_inputs)
    fail("made {} in its result of shape {}, from inputs that had none", name_of(flaw), result.shape());
}

void check_backward(const Node& node, const Tensor& gradient, Flaw in_incoming) {
  if (const Flaw flaw = flaw_of(impl(gradient)); flaw > in_incoming)
    fail("the gradient of {} at {}:{} made {}, from an incoming gradient that had none", node.name,
         node.caller.file != nullptr ? node.caller.file : "?", node.caller.line, name_of(flaw));
}

}  // namespace inlay::core
