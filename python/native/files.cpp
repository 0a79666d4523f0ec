// .npy, .npz and safetensors.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "casters.h"
#include "inlay/io.h"
#include "inlay/npz.h"
#include "module.h"

namespace inlay::python {
namespace {

using Named = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;

// Python's own rules: a str, bytes or a Path, with no null byte.
std::string to_path(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), &encoded) == 0) throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

Named to_named(const nb::dict& arrays) {
  Named tensors;
  for (const nb::handle name : arrays.keys()) {
    std::string text;
    if (!nb::try_cast(name, text)) refuse_type("a str as a name", name);
    tensors[text] = to_tensor(nb::object(arrays[name]));
  }
  return tensors;
}

nb::dict to_dict(Named tensors) {
  nb::dict arrays;
  for (auto& [name, tensor] : tensors) arrays[nb::str(name.data(), name.size())] = to_python(std::move(tensor));
  return arrays;
}

}  // namespace

void define_files(nb::module_& module) {
  module.def("load_npy", [](nb::handle path, Device device) {
    return to_python(run_long([&, file = to_path(path)] { return load_npy(file, device, nowhere); }));
  });
  module.def("save_npy", [](nb::handle path, Tensor tensor) {
    run_long([&, file = to_path(path)] { save_npy(file, tensor, nowhere); });
  });
  module.def("load_npz", [](nb::handle path, Device device) {
    return to_dict(run_long([&, file = to_path(path)] { return load_npz(file, device, nowhere); }));
  });
  module.def("save_npz", [](nb::handle path, const nb::dict& arrays, bool compressed) {
    const Named tensors = to_named(arrays);
    run_long([&, file = to_path(path)] { save_npz(file, tensors, {compressed}, nowhere); });
  });
  module.def("load_safetensors", [](nb::handle path, Device device) {
    return to_dict(run_long([&, file = to_path(path)] { return load_safetensors(file, device, nowhere); }));
  });
  module.def("load_safetensors_metadata", [](nb::handle path) {
    return run_long([file = to_path(path)] { return load_safetensors_metadata(file, nowhere); });
  });
  module.def("save_safetensors", [](nb::handle path, const nb::dict& arrays, const Metadata& metadata) {
    const Named tensors = to_named(arrays);
    run_long([&, file = to_path(path)] { save_safetensors(file, tensors, metadata, nowhere); });
  });
}

}  // namespace inlay::python
