// inlay.DType and inlay.Device.
#include <nanobind/stl/string.h>

#include <array>

#include "conversions.h"
#include "module.h"

namespace inlay::python {
namespace {

struct DTypeObject {
  DType dtype;
};
struct DeviceObject {
  Device device;
};

// There is one object for each dtype, so they compare by identity.
std::array<nb::handle, std::size(detail::dtype_table)> dtype_objects;

DType dtype_named(const std::string& name) {
  if (name == "int") return int64;
  if (name == "float") return float64;
  if (name == "complex") return complex128;
  for (size_t row = 0; row < std::size(detail::dtype_table); ++row) {
    if (name == detail::dtype_table[row].name) return static_cast<DType>(row);
  }
  throw DTypeError("inlay has no dtype " + name);
}

std::string text_in(nb::handle text) {
  std::string bytes;
  if (!nb::try_cast(text, bytes) || bytes.find('\0') != std::string::npos) refuse_type("a name", text);
  return bytes;
}

void define_dtypes(nb::module_& module) {
  const auto name = [](const DTypeObject& self) { return dtype_name(self.dtype); };
  nb::class_<DTypeObject>(module, "DType", nb::is_final(), "The type of a tensor's elements.")
      .def_prop_ro("name", name)
      .def_prop_ro("itemsize", [](const DTypeObject& self) { return element_size(self.dtype); })
      .def("__reduce__", name)
      .def("__str__", name)
      .def("__repr__", [](const DTypeObject& self) { return std::string("inlay.") + dtype_name(self.dtype); })
      .attr("__module__") = "inlay";
  for (size_t row = 0; row < dtype_objects.size(); ++row)
    dtype_objects[row] = nb::cast(DTypeObject{static_cast<DType>(row)}).release();
  module.def("as_dtype", [](nb::handle dtype) { return to_python(to_dtype(dtype)); });
  module.def("promote_types",
             [](nb::handle a, nb::handle b) { return to_python(promote_types(to_dtype(a), to_dtype(b))); });
}

void define_devices(nb::module_& module) {
  const auto name = [](const DeviceObject& self) { return self.device.name(); };
  const auto is_same = [](const DeviceObject& self, nb::handle other) {
    const bool has_a_name = nb::isinstance<DeviceObject>(other) || nb::isinstance<nb::str>(other);
    return has_a_name && nb::str(other).equal(nb::cast(self.device.name()));
  };
  const auto make = [](DeviceObject* self, nb::handle device) { new (self) DeviceObject{to_device(device)}; };
  const auto recipe = [](const DeviceObject& self) {
    return nb::make_tuple(nb::type<DeviceObject>(), nb::make_tuple(self.device.name()));
  };
  nb::class_<DeviceObject>(module, "Device", nb::is_final(), R"(Where a tensor is: "cpu", "cuda:0" or "meta".)")
      .def("__init__", make)
      .def("__eq__", is_same, nb::arg().none())
      .def("__hash__", [](const DeviceObject& self) { return nb::hash(nb::cast(self.device.name())); })
      .def("__reduce__", recipe)
      .def("__str__", name)
      .def("__repr__", [](const DeviceObject& self) { return "inlay.Device('" + self.device.name() + "')"; })
      .attr("__module__") = "inlay";
}

}  // namespace

DType to_dtype(nb::handle dtype) {
  if (DTypeObject own = {}; nb::try_cast(dtype, own)) return own.dtype;
  if (PyUnicode_Check(dtype.ptr())) return dtype_named(text_in(dtype));
  if (PyType_Check(dtype.ptr())) return dtype_named(text_in(dtype.attr("__name__")));
  if (detail::python::is_instance(dtype.ptr(), "numpy", "dtype")) return dtype_named(text_in(dtype.attr("name")));
  refuse_type("a dtype", dtype);
}

Device to_device(nb::handle device) {
  if (DeviceObject own; nb::try_cast(device, own)) return own.device;
  if (!PyUnicode_Check(device.ptr())) refuse_type("a device or its name", device);
  return {text_in(device), nowhere};
}

bool is_device(nb::handle object) { return nb::isinstance<DeviceObject>(object); }

nb::object to_python(DType dtype) { return nb::borrow(dtype_objects[static_cast<size_t>(dtype)]); }
nb::object to_python(Device device) { return nb::cast(DeviceObject{device}); }

void define_dtypes_and_devices(nb::module_& module) {
  define_dtypes(module);
  define_devices(module);
}

}  // namespace inlay::python
