// Lets a pybind11 function take and return Tensor, with no copy:
//
//   m.def("fill", [](Tensor t, const Tensor& mask, double value) { t[mask] = value; });
//
// An argument is anything with __dlpack__, and a result is an object that has it. Include this in every file that binds
// such a function. It may gain names in a later release.
#pragma once

#include <pybind11/pybind11.h>

#include <algorithm>
#include <cstdint>

#include "inlay/dlpack.h"
#include "inlay/index.h"
#include "inlay/print.h"

// Each extension module has its own copy of all this.
#pragma GCC visibility push(hidden)
namespace inlay::detail::python {

namespace py = pybind11;

// The protocol's numbers, for the device types, the streams and the version.
inline constexpr int on_cpu = 1, on_cuda = 2, on_cuda_managed = 13;
inline constexpr intptr_t no_stream = -1, legacy_stream = 1;
inline constexpr int major_version = 1, minor_version = 3;

inline const char* capsule_name(DLPackForm form) {
  return form == DLPackForm::versioned ? "dltensor_versioned" : "dltensor";
}
inline const char* used_capsule_name(DLPackForm form) {
  return form == DLPackForm::versioned ? "used_dltensor_versioned" : "used_dltensor";
}

// An error in a conversion has no line of the user's.
inline constexpr Caller nowhere = {{}, nullptr, 0};

// ---- Arguments ----

inline py::object capsule_from(py::handle array) {
  const int device_type = py::int_(py::tuple(array.attr("__dlpack_device__")())[0]);
  py::dict keywords;
  if (device_type == on_cuda || device_type == on_cuda_managed) keywords["stream"] = legacy_stream;
  const py::object produce = array.attr("__dlpack__");
  try {
    return produce(py::arg("max_version") = py::make_tuple(major_version, minor_version), **keywords);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return produce(**keywords);  // a producer from before DLPack 1.0
}

inline Tensor tensor_from(py::handle array) {
  // PyTorch keeps the sign of z.conj().imag apart from its memory, and lends that memory without a word.
  const bool is_negated = py::hasattr(array, "is_neg") && array.attr("is_neg")().cast<bool>();
  if (is_negated) throw py::buffer_error("the tensor has PyTorch's negative bit set; pass t.resolve_neg()");
  const py::object capsule = capsule_from(array);
  for (const DLPackForm form : {DLPackForm::versioned, DLPackForm::legacy}) {
    if (PyCapsule_IsValid(capsule.ptr(), capsule_name(form)) == 0) continue;
    void* managed = PyCapsule_GetPointer(capsule.ptr(), capsule_name(form));
    PyCapsule_SetName(capsule.ptr(), used_capsule_name(form));
    try {
      return import_dlpack(managed, form, nowhere);
    } catch (const Error& error) {
      throw py::buffer_error(error.what());
    }
  }
  throw py::buffer_error("__dlpack__ gave no DLPack capsule, or one that has been used");
}

// ---- Results ----

// What Python holds. Passed back as an argument, it is the same tensor, with its history.
struct Result {
  Tensor tensor;
};

template <DLPackForm Form>
py::object capsule_on(const Tensor& tensor, const DLPackOptions& options, bool is_copy) {
  const PyCapsule_Destructor unless_used = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, capsule_name(Form)) == 0) return;
    const py::error_scope exception_in_flight;
    delete_dlpack(PyCapsule_GetPointer(capsule, capsule_name(Form)), Form);
  };
  void* managed = export_dlpack(tensor, Form, options, is_copy, nowhere);
  PyObject* capsule = PyCapsule_New(managed, capsule_name(Form), unless_used);
  if (capsule != nullptr) return py::reinterpret_steal<py::object>(capsule);
  delete_dlpack(managed, Form);
  throw py::error_already_set();
}

inline py::tuple dlpack_device(Device device) {
  if (device.type() == Device::Type::meta) throw py::buffer_error("a meta tensor has no memory to lend");
  return py::make_tuple(device.type() == Device::Type::cuda ? on_cuda : on_cpu, device.index());
}

inline Device device_named(const py::tuple& pair) {
  const int type = py::int_(pair[0]);
  const int index = py::int_(pair[1]);
  if (type == on_cuda) return {"cuda:" + std::to_string(index), nowhere};
  if (type != on_cpu) throw py::buffer_error("inlay can lend memory only on the CPU or a CUDA GPU");
  return {};
}

inline DLPackOptions options_for(const py::object& stream, Device device) {
  if (stream.is_none()) return {};
  const auto number = stream.cast<intptr_t>();
  if (number == no_stream) return {};
  if (device.type() != Device::Type::cuda) throw py::buffer_error("the CPU has no streams; pass stream=None");
  if (number < legacy_stream) throw py::buffer_error("a CUDA stream is -1, 1, 2 or an address; 0 is ambiguous");
  return {.stream = reinterpret_cast<void*>(number)};  // NOLINT(performance-no-int-to-ptr): 1 and 2 are CUDA's handles
}

// Unless `copy` is False, two kinds of tensor are copied: a read-only one, for a consumer that cannot be told so, and
// one with a negative stride, which PyTorch cannot take.
inline py::object to_capsule(const Result& result, const py::object& stream, const py::object& max_version,
                             const py::object& dl_device, const py::object& copy) try {
  const Tensor& own = result.tensor;
  const bool is_versioned = !max_version.is_none() && py::tuple(max_version)[0].cast<int>() >= major_version;
  const Device device = dl_device.is_none() ? own.device() : device_named(dl_device);
  const bool moves = device != own.device();
  const bool runs_backwards = std::ranges::any_of(own.strides(), [](int64_t stride) { return stride < 0; });
  const bool had_better_copy = moves || runs_backwards || (!is_versioned && is_read_only(own));
  const bool is_copy = copy.is_none() ? had_better_copy : copy.cast<bool>();
  if (moves && !is_copy) throw py::buffer_error("the tensor is on another device, and copy is False");

  Tensor lent = own.detach();
  if (is_copy) lent = moves ? lent.to(device, nowhere) : lent.clone(nowhere);
  const DLPackOptions options = options_for(stream, device);
  if (is_versioned) return capsule_on<DLPackForm::versioned>(lent, options, is_copy);
  return capsule_on<DLPackForm::legacy>(lent, options, is_copy);
} catch (const OutOfMemoryError&) {
  throw;
} catch (const Error& error) {
  throw py::buffer_error(error.what());
}

inline py::tuple shape_of(const Result& result) {
  py::list sizes;
  for (const int64_t size : result.tensor.shape()) sizes.append(size);
  return {sizes};
}

inline py::object to_numpy(const py::object& self, const py::object& dtype, const py::object& copy) {
  const py::module_ numpy = py::module_::import("numpy");
  if (copy.is_none()) return numpy.attr("asarray")(numpy.attr("from_dlpack")(self), dtype);
  // Only NumPy 2 passes `copy`, and only its functions take it.
  const py::object shared = numpy.attr("from_dlpack")(self, py::arg("copy") = false);
  return numpy.attr("array")(shared, dtype, py::arg("copy") = copy);
}

inline void define_result_type() {
  if (py::detail::get_type_info(typeid(Result)) != nullptr) return;
  py::class_<Result>(py::handle(), "Tensor", py::module_local(), "A tensor of inlay's: pass it to from_dlpack.")
      .def("__dlpack__", &to_capsule, py::kw_only(), py::arg("stream") = py::none(),
           py::arg("max_version") = py::none(), py::arg("dl_device") = py::none(), py::arg("copy") = py::none())
      .def("__dlpack_device__", [](const Result& self) { return dlpack_device(self.tensor.device()); })
      .def("__array__", &to_numpy, py::arg("dtype") = py::none(), py::arg("copy") = py::none())
      .def("__repr__", [](const Result& self) { return to_string(self.tensor, {}, nowhere); })
      .def_property_readonly("shape", &shape_of);
}

// ---- Errors: any that is not named here becomes a RuntimeError ----

inline void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(std::move(thrown));
  } catch (const IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const OutOfMemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const FileError& error) {
    PyErr_SetString(PyExc_OSError, error.what());
  }
}

// It runs as Python loads the module, with the interpreter's lock held. A program that embeds Python has none yet.
inline bool register_translator() {
  if (Py_IsInitialized() == 0 || PyGILState_Check() == 0) return false;
  py::register_local_exception_translator(translate);
  return true;
}
inline const bool translates_errors = register_translator();

}  // namespace inlay::detail::python
#pragma GCC visibility pop

template <>
struct pybind11::detail::type_caster<inlay::Tensor> {
  PYBIND11_TYPE_CASTER(inlay::Tensor, const_name("Tensor"));

  // None is an undefined tensor, which inlay's ops take for an optional argument that is not given.
  bool load(handle source, bool may_convert) {
    namespace python = inlay::detail::python;
    if (source.is_none()) return may_convert;
    if (isinstance<python::Result>(source)) {
      value = source.cast<const python::Result&>().tensor;
      return true;
    }
    if (!hasattr(source, "__dlpack__")) return false;
    value = python::tensor_from(source);
    return true;
  }

  static handle cast(const inlay::Tensor& tensor, return_value_policy /*policy*/, handle /*parent*/) {
    namespace python = inlay::detail::python;
    if (!tensor.defined()) return none().release();
    tensor.strides(python::nowhere);  // a read that was put off happens now, and so does any error in it
    python::define_result_type();
    return pybind11::cast(python::Result{tensor}).release();
  }
};
