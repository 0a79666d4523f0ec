// The fallback of jvp: a tangent from a gradient rule, on a graph that lasts for one op.
#include <cmath>

#include "inlay/creation.h"
#include "ops/elementwise/absorbing.h"
#include "transforms/rules.h"
#include "transforms/variables.h"

namespace inlay::core {
namespace {

// The graph of one call, and the directions in which its inputs move.
struct Linearised {
  Tensors variables;
  Tensors directions;
  GradOptions options;
  Axes reduced;
};

Tensor by_symmetry(const Linearised& at, const Tensor& output) {
  Tensor total;
  for (size_t i = 0; i < at.variables.size(); ++i) {
    const Tensor term = backpropagate({{output}, {at.directions[i]}, {at.variables[i]}, at.options})[0];
    if (term.defined()) total = total.defined() ? total + term : term;
  }
  return total;
}

Tensor by_slopes(const Linearised& at, const Tensor& output) {
  const Tensor slopes = backpropagate({{output}, {ones_like(output)}, at.variables, at.options})[0];
  const detail::ModeGuard grad_mode(detail::Mode::grad, at.options.create_graph);
  return absorbing_mul(at.directions[0], slopes).sum(at.reduced).reshape(output.shape());
}

// The gradients of the inputs are linear in that of the output, and the transpose of that map gives its tangent.
struct Transposed {
  Transposed(const Linearised& at, const Tensor& output, const Tensor& weights) {
    const Tensor incoming = variable(batched_like(weights, {output}), Past::dropped);
    gradients = backpropagate({{output}, {incoming}, at.variables, {.create_graph = true}});
    Backprop again = {{}, {}, {incoming}, at.options};
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].defined()) continue;
      again.outputs.push_back(gradients[i]);
      again.gradients.push_back(at.directions[i]);
    }
    tangent = backpropagate(again)[0];
  }

  Tensors gradients;
  Tensor tangent;
};

// Whether weights . tangent is gradients . directions, as it is unless a part of the gradients has no history.
bool is_consistent(const Linearised& at, const Transposed& found, const Tensor& weights) {
  const NoGrad no_grad;
  Tensor miss = zeros({});
  Tensor size = zeros({});
  int digits = digits_of(float64);
  const auto add = [&](const Tensor& a, const Tensor& b, int sign) {
    if (!a.defined()) return;
    const Tensor terms = (widened(a).conj() * b).real();
    miss = miss + sign * terms.sum();
    size = size + terms.abs().sum();
    digits = std::min(digits, digits_of(real_dtype(a.dtype())));
  };
  add(found.tangent, weights, 1);
  for (size_t i = 0; i < found.gradients.size(); ++i) add(found.gradients[i], at.directions[i], -1);
  return !is_set_anywhere(miss.abs() > size * std::exp2(-0.6 * digits));
}

// One pass for each element of the output.
Tensor element_by_element(const Linearised& at, const Tensor& output) {
  constexpr int64_t most_elements = 1 << 14;
  if (output.numel() > most_elements || is_complex(output.dtype()))
    fail(
        "jvp needs the backward function to be made of inlay's ops, or else a real result of at most {} elements; this "
        "one is {} {}",
        most_elements, output.dtype(), output.shape());
  Tensor tangent = zeros({output.numel()}, {output.dtype(), output.device()});
  for (int64_t element = 0; element < output.numel(); ++element) {
    const Tensor unit = zeros_like(tangent);
    unit.select(0, element).fill_(1);
    const Tensors row = backpropagate({{output}, {unit.reshape(output.shape())}, at.variables, {.retain_graph = true}});
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].defined()) tangent.select(0, element).add_((row[i].conj() * at.directions[i]).real().sum());
    }
  }
  return tangent.reshape(output.shape());
}

Tensor of_users_code(const Linearised& at, const Tensor& output) {
  const Tensor weights = linspace(1, 2, output.numel(), {real_dtype(output.dtype()), output.device()})
                             .to(output.dtype())
                             .reshape(output.shape());
  std::optional<Transposed> found;
  try {
    found.emplace(at, output, weights);
  } catch (const Error&) {  // with_data refuses a gradient that has a graph; any other error will come again
    found.reset();
  }
  return found && is_consistent(at, *found, weights) ? found->tangent : element_by_element(at, output);
}

Tensor tangent_for(const Linearised& at, const Tensor& output, Jacobian jacobian) {
  if (!has_history(output)) return {};
  if (jacobian == Jacobian::symmetric) return by_symmetry(at, output);
  if (jacobian == Jacobian::of_reduction) return by_slopes(at, output);
  if (jacobian == Jacobian::of_users_code) return of_users_code(at, output);
  return Transposed(at, output, ones_like(output)).tangent;
}

}  // namespace

// Each result is taken apart from the others, so that one without a derivative does not spoil the rest.
Tensors by_gradient_rule(Level& level, const TensorsFunction& f, const Tensors& inputs, Jacobian jacobian,
                         const Axes& reduced) {
  const Tensors values = values_of(level, inputs);
  const Tensors tangents = tangents_of(level, inputs);
  if (std::ranges::none_of(tangents, &Tensor::defined)) return f(values);
  const bool is_recorded = thread_state.grad && std::ranges::any_of(inputs, has_history);
  const auto finished = [&](const Tensor& t) { return is_recorded ? t : without_history(t); };

  const EnableGrad recorded;
  Tensors arguments = values;
  Linearised at = {{}, {}, {.create_graph = is_recorded, .retain_graph = true}, reduced};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!tangents[i].defined()) continue;
    arguments[i] = variable(batched_like(values[i], values), is_recorded ? Past::kept : Past::dropped);
    at.variables.push_back(arguments[i]);
    at.directions.push_back(tangents[i]);
  }
  Tensors results = f(arguments);
  for (Tensor& result : results) {
    if (!result.defined()) continue;
    const Tensor tangent = tangent_for(at, result, jacobian);
    if (shares_storage(result, arguments)) result = result.clone();
    result = dual_result(level, finished(result), finished(tangent), tangents);
  }
  return results;
}

}  // namespace inlay::core
