// The functions that the tests in this folder call.
#include <inlay/inlay.h>
#include <inlay/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <thread>
#include <vector>

using namespace inlay;
namespace py = pybind11;

namespace {

DType dtype_named(const std::string& name) {
  for (const DType dtype :
       {bool_, DType::int4, int8, int16, int32, int64, uint8, DType::uint16, DType::uint32, DType::uint64, float16,
        bfloat16, float32, float64, complex64, complex128, DType::float8_e4m3fn, DType::float8_e5m2}) {
    if (to_string(dtype) == name) return dtype;
  }
  throw py::value_error("no dtype is named " + name);
}

std::vector<int64_t> as_list(const Shape& shape) { return {shape.begin(), shape.end()}; }

// It outlives the call that sets it, and may outlive the interpreter.
Tensor kept;

void define_arguments(py::module_& m) {
  m.def("dtype", [](const Tensor& t) { return std::string(to_string(t.dtype())); });
  m.def("shape", [](const Tensor& t) { return as_list(t.shape()); });
  m.def("strides", [](const Tensor& t) { return as_list(t.strides()); });
  m.def("address", [](const Tensor& t) { return reinterpret_cast<uintptr_t>(t.data<const void>()); });
  m.def("elements", [](const Tensor& t) { return t.to_vector<double>(); });
  m.def("is_defined", [](const Tensor& t) { return t.defined(); });
  m.def("fill", [](Tensor t, const Tensor& mask, double value) { t[mask] = value; });
  m.def("assign", [](Tensor t, const Tensor& source) { t[Ellipsis] = source; });
  m.def("kind", [](const Tensor&) { return "tensor"; });
  m.def("kind", [](double) { return "number"; });
}

void define_results(py::module_& m) {
  m.def("same", [](const Tensor& t) { return t; });
  m.def("counting", [](int64_t count, const std::string& dtype) { return arange(count).to(dtype_named(dtype)); });
  m.def("slice", [](const Tensor& t, const std::string& key) { return t[key]; });
  m.def("pick", [](const Tensor& t, const Tensor& index) { return t[index]; });
  m.def("doubled", [](const Tensor& t) { return t * 2; });
  m.def("join", [](const std::vector<Tensor>& parts) { return cat(parts); });
  m.def("rows", [](const Tensor& t) { return t.unbind(); });
  m.def("on_meta", [] { return empty({2}, {.device = "meta"}); });
  m.def("constants", [] {
    static constexpr float constants[] = {1, 2, 3};  // a write would be a segmentation fault
    return from_blob(constants, {3});
  });
  m.def("leaf", [](const Tensor& t) { return t.clone().requires_grad_(); });
  m.def("product", [](const Tensor& a, const Tensor& b) { return a * b; });
  m.def("grad_of_sum", [](const Tensor& y, const Tensor& x) { return grad(y.sum(), {x})[0]; });
}

void define_lifetimes(py::module_& m) {
  m.def("bytes_in_use", [] { return memory_stats().current_bytes; });
  m.def("keep", [](const Tensor& t) { kept = t; });
  m.def("kept", [] { return kept; });
  m.def("zero_kept", [] { kept.zero_(); });
  m.def("zero_kept_on_another_thread", [] { std::thread([] { kept.zero_(); }).join(); });
  m.def("drop_on_another_thread", [] {
    const py::gil_scoped_release unlocked;  // the owner's deleter takes the lock
    std::thread([] { kept = Tensor(); }).join();
  });
}

void define_threads(py::module_& m) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  const auto multiply = [](const Tensor& a, const Tensor& b) { return matmul(a, b); };
  m.def("matmul", multiply, unlocked);
  const auto zero_first = [](const std::vector<Tensor>& list) { return list[0].zero_(); };
  m.def("zero_first", zero_first, unlocked);
  m.def("num_threads", [] { return num_threads(); });
  m.def("set_num_threads", [](int count) { set_num_threads(count); });
}

}  // namespace

PYBIND11_MODULE(extension, m) {
  define_arguments(m);
  define_results(m);
  define_lifetimes(m);
  define_threads(m);
  m.def("load_npy", [](const std::string& path) { return load_npy(path); });
}
