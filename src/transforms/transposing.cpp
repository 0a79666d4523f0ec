// The fallback of jvp: a tangent from a gradient rule, on a graph that lasts for one op.
#include <cmath>

#include "autograd/record.h"
#include "inlay/creation.h"
#include "ops/elementwise/absorbing.h"
#include "transforms/rules.h"
#include "transforms/variables.h"

namespace inlay::core {
namespace {

// The graph of one call, and the tangents of the inputs that have one.
struct Linearised {
  // A probe runs under NoGrad, and needs no graph.
  GradOptions options() const { return {.create_graph = is_recorded && thread_state.grad, .retain_graph = true}; }

  Tensors variables;
  std::vector<Tangent> tangents;
  bool is_recorded;
  Axes reduced;
};

Tensor by_symmetry(const Linearised& at, const Tensor& output, const Tensors& directions) {
  Tensor total;
  for (size_t i = 0; i < at.variables.size(); ++i) {
    if (!directions[i].defined()) continue;
    const Tensor term = backpropagate({{output}, {directions[i]}, {at.variables[i]}, at.options()})[0];
    if (term.defined()) total = total.defined() ? total + term : term;
  }
  return total;
}

TangentMap map_by_slopes(const Linearised& at, const Tensor& output) {
  const Tensor slopes = backpropagate({{output}, {ones_like(output)}, at.variables, at.options()})[0];
  return [&at, &output, slopes](const Tensors& directions) -> Tensor {
    if (!slopes.defined()) return {};
    const detail::ModeGuard grad_mode(detail::Mode::grad, at.options().create_graph);
    return absorbing_mul(directions[0], slopes).sum(at.reduced).reshape(output.shape());
  };
}

// The gradients of the inputs are linear in that of the output, and the transpose of that map gives its tangent.
struct Transposed {
  Transposed(const Linearised& linearised, const Tensor& output, const Tensor& weights)
      : at(linearised),
        incoming(variable(batched_like(weights, {output}), Past::dropped)),
        gradients(backpropagate({{output}, {incoming}, at.variables, {.create_graph = true}})) {}

  Tensor operator()(const Tensors& directions) const {
    Backprop again = {{}, {}, {incoming}, at.options()};
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].defined() || !directions[i].defined()) continue;
      again.outputs.push_back(gradients[i]);
      again.gradients.push_back(directions[i]);
    }
    return backpropagate(again)[0];
  }

  const Linearised& at;
  Tensor incoming;
  Tensors gradients;
};

// Whether weights . tangent is gradients . directions, as it is unless a part of the gradients has no history.
bool is_consistent(const Transposed& found, const Tensor& weights, const Tensors& directions, const Tensor& tangent) {
  const NoGrad no_grad;
  Tensor miss = zeros({});
  Tensor size = zeros({});
  int digits = digits_of(float64);
  const auto add = [&](const Tensor& a, const Tensor& b, int sign) {
    if (!a.defined() || !b.defined()) return;
    const Tensor terms = (widened(a).conj() * b).real();
    miss = miss + sign * terms.sum();
    size = size + terms.abs().sum();
    digits = std::min(digits, digits_of(real_dtype(a.dtype())));
  };
  add(tangent, weights, 1);
  for (size_t i = 0; i < found.gradients.size(); ++i) add(found.gradients[i], directions[i], -1);
  return !is_set_anywhere(miss.abs() > size * std::exp2(-0.6 * digits));
}

// One pass for each element of the output.
Tensor element_by_element(const Linearised& at, const Tensor& output, const Tensors& directions) {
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
      if (!row[i].defined() || !directions[i].defined()) continue;
      tangent.select(0, element).add_((row[i].conj() * directions[i]).real().sum());
    }
  }
  return tangent.reshape(output.shape());
}

Tensor of_users_code(const Linearised& at, const Tensor& output, const Tensors& directions) {
  const Tensor weights = linspace(1, 2, output.numel(), {real_dtype(output.dtype()), output.device()})
                             .to(output.dtype())
                             .reshape(output.shape());
  std::optional<Transposed> found;
  Tensor tangent;
  try {
    tangent = found.emplace(at, output, weights)(directions);
  } catch (const Error&) {  // with_data refuses a gradient that has a graph; any other error will come again
    found.reset();
  }
  if (found && is_consistent(*found, weights, directions, tangent)) return tangent;
  return element_by_element(at, output, directions);
}

// The user's slopes may be constants to the graph, whose zeros a probe would take for a mask.
Tangent tangent_of_users_code(const Linearised& at, const Tensor& output) {
  const auto map = [&](const Tensors& directions) {
    const EnableGrad recorded;
    return of_users_code(at, output, directions);
  };
  return {mapped_change(map, at.tangents, true), live_in_any(at.tangents)};
}

Tangent tangent_for(const Linearised& at, const Tensor& output, Jacobian jacobian) {
  if (!has_history(output)) return {};
  if (jacobian == Jacobian::of_users_code) return tangent_of_users_code(at, output);
  if (jacobian == Jacobian::of_activation)
    return {by_symmetry(at, output, {at.tangents[0].change}), at.tangents[0].live};
  const Node* node = edge(impl(holder_of_history(output)));
  const MapTraits traits = {.masks_out = jacobian == Jacobian::any || jacobian == Jacobian::symmetric,
                            .has_poles = node != nullptr && node->leads_to_singular};
  if (jacobian == Jacobian::of_reduction) return mapped_tangent(map_by_slopes(at, output), at.tangents, traits);
  if (jacobian == Jacobian::any || is_complex(output.dtype()))
    return mapped_tangent(Transposed(at, output, ones_like(output)), at.tangents, traits);
  const auto map = [&](const Tensors& directions) { return by_symmetry(at, output, directions); };
  return mapped_tangent(map, at.tangents, traits);
}

}  // namespace

// Each result is taken apart from the others, so that one without a derivative does not spoil the rest.
Tensors by_gradient_rule(Level& level, const TensorsFunction& f, const Tensors& inputs, Jacobian jacobian,
                         const Axes& reduced) {
  const Tensors values = values_of(level, inputs);
  const auto is_moving = [&](const Tensor& t) { return is_of(level, t); };
  if (thread_state.is_unrecorded || std::ranges::none_of(inputs, is_moving)) return f(values);
  const bool is_recorded = thread_state.grad && std::ranges::any_of(inputs, has_history);
  const auto finished = [&](const Tensor& t) { return is_recorded ? t : without_history(t); };

  const EnableGrad recorded;
  Tensors arguments = values;
  Linearised at = {{}, {}, is_recorded, reduced};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_moving(inputs[i])) continue;
    arguments[i] = variable(batched_like(values[i], values), is_recorded ? Past::kept : Past::dropped);
    at.variables.push_back(arguments[i]);
    at.tangents.push_back(live_tangent_of(level, inputs[i]));
  }
  Tensors results = f(arguments);
  for (Tensor& result : results) {
    if (!result.defined()) continue;
    const Tangent tangent = tangent_for(at, result, jacobian);
    if (shares_storage(result, arguments)) result = result.clone();
    result = dual_result(level, finished(result), {finished(tangent.change), tangent.live}, at.tangents);
  }
  return results;
}

}  // namespace inlay::core
