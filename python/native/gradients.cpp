// The backward pass, and the transforms, which call Python back.
#include <nanobind/stl/string.h>

#include "casters.h"
#include "inlay/gradcheck.h"
#include "inlay/transforms.h"
#include "module.h"

namespace inlay::python {
namespace {

using detail::Tensors;

// The function takes tensors, and gives a sequence of them. The caller keeps it alive.
detail::TensorsFunction of_several(nb::handle function) {
  return [function](const Tensors& inputs) {
    const WithLock locked;
    return to_tensors(call_back(function, to_python(inputs)));
  };
}

std::function<Tensor(Tensor)> of_one(nb::handle function) {
  return [function](Tensor input) {
    const WithLock locked;
    return to_tensor(call_back(function, to_python(Tensors{std::move(input)})));
  };
}

void run_backward(Tensor output, Tensor gradient, bool create_graph, bool retain_graph) {
  const GradOptions options = {.create_graph = create_graph, .retain_graph = retain_graph};
  run_long(
      [&] { gradient.defined() ? output.backward(gradient, options, nowhere) : output.backward(options, nowhere); });
}

nb::tuple gradients_of(Tensors outputs, Tensors inputs, Tensors output_gradients, bool create_graph, bool retain_graph,
                       bool allow_unused, bool materialize_grads) {
  const GradOptions options = {create_graph, retain_graph, allow_unused, materialize_grads};
  return to_python(run_long([&] {
    if (outputs.size() == 1 && output_gradients.empty()) return grad(outputs[0], inputs, options, nowhere);
    return grad(outputs, inputs, output_gradients, options, nowhere);
  }));
}

nb::tuple run_jvp(nb::handle function, Tensors inputs, Tensors tangents) {
  auto [value, tangent] = run_long([&] { return detail::jvp(of_several(function), inputs, tangents, nowhere); });
  return nb::make_tuple(to_python(std::move(value)), to_python(std::move(tangent)));
}

nb::tuple run_vmap(nb::handle function, Tensors inputs, int64_t out_axis) {
  return to_python(
      run_long([&] { return detail::vmap(of_several(function), inputs, {.out_axis = out_axis}, nowhere); }));
}

nb::tuple run_gradcheck(nb::handle function, Tensors inputs, int order, bool fast, double eps, double atol, double rtol,
                        bool forward) {
  const GradcheckOptions options = {order, fast, eps, atol, rtol, forward};
  const GradcheckResult result =
      run_long([&] { return detail::gradcheck(of_several(function), inputs, options, nowhere); });
  return nb::make_tuple(result.passed, result.message);
}

template <Tensor (*Derivatives)(const std::function<Tensor(Tensor)>&, const Tensor&, const GradOptions&, Caller)>
nb::object all_derivatives(nb::handle function, Tensor x, bool create_graph) {
  return to_python(run_long([&] { return Derivatives(of_one(function), x, {.create_graph = create_graph}, nowhere); }));
}

}  // namespace

void define_gradients(nb::module_& module) {
  module.def("exchange_grad_mode", detail::exchange_grad_mode);
  module.def("is_grad_enabled", is_grad_enabled, "Whether the ops of this thread are recorded.");
  module.def("backward", run_backward, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("gradients_of", gradients_of);
  module.def("gradient_at", [](nb::handle function, Tensor x) {
    return to_python(run_long([&] { return detail::gradient_at(of_one(function), x, nowhere); }));
  });
  module.def("jvp", run_jvp);
  module.def("vmap", run_vmap);
  module.def("gradcheck", run_gradcheck);
  module.def("jacobian", all_derivatives<jacobian>);
  module.def("hessian", all_derivatives<hessian>);
  module.def(
      "detach", [](Tensor tensor) { return to_python(run(are_small(tensor), [&] { return tensor.detach(nowhere); })); },
      "The same elements, with no history.");
  module.def(
      "retain_grad", [](Tensor tensor) { tensor.retain_grad(nowhere); },
      "Has backward() collect this tensor's gradient, although it is not a leaf.");
}

}  // namespace inlay::python
