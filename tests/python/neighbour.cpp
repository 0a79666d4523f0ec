// A second module, to which the results of the first are passed.
#include <inlay/inlay.h>
#include <inlay/pybind11.h>

PYBIND11_MODULE(neighbour, m) {
  m.def("zero", [](const inlay::Tensor& t) { t.zero_(); });
  m.def("doubled", [](const inlay::Tensor& t) { return t * 2; });
}
