// y[mask] = values and its gradients, for any arrays that have __dlpack__.
#include <inlay/inlay.h>
#include <inlay/pybind11.h>

#include <utility>

using namespace inlay;
namespace py = pybind11;

namespace {

Tensor forward(const Tensor& x, const Tensor& mask, const Tensor& values) {
  Tensor y = x.clone();
  y[mask] = values;
  return y;
}

// The gradients of x and of values, given that of y.
std::pair<Tensor, Tensor> backward(const Tensor& grad_y, const Tensor& mask) {
  Tensor grad_x = grad_y.clone();
  grad_x[mask] = 0;
  return {grad_x, grad_y[mask]};
}

}  // namespace

PYBIND11_MODULE(_native, m) {
  // Python's other threads may run meanwhile.
  const py::call_guard<py::gil_scoped_release> unlocked;
  m.def("forward", &forward, py::arg("x"), py::arg("mask"), py::arg("values"), unlocked);
  m.def("backward", &backward, py::arg("grad_y"), py::arg("mask"), unlocked);
}
