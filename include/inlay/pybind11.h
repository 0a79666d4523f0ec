// Lets a pybind11 function take and return Tensor, with no copy:
//
//   m.def("fill", [](Tensor t, const Tensor& mask, double value) { t[mask] = value; });
//
// An argument is anything with __dlpack__, and a result is an object that has it. Include this in every file that binds
// such a function.
#pragma once

#include <pybind11/pybind11.h>

#include <atomic>
#include <cstdint>

#include "inlay/dlpack.h"
#include "inlay/index.h"
#include "inlay/print.h"

// Each extension module has its own copy of all this.
#pragma GCC visibility push(hidden)
namespace inlay::detail::python {

namespace py = pybind11;

inline const char* capsule_name(DLPackForm form) {
  return form == DLPackForm::versioned ? "dltensor_versioned" : "dltensor";
}
inline const char* used_capsule_name(DLPackForm form) {
  return form == DLPackForm::versioned ? "used_dltensor_versioned" : "used_dltensor";
}

// An error in a conversion has no line of the user's.
inline constexpr Caller nowhere = {{}, nullptr, 0};

// ---- PyTorch's autograd must learn of writes to its tensors ----
//
// It is told at the end of the call that was given the tensor. After a write to one that an earlier call has kept, it
// is told at once; or, by a thread that lacks the interpreter's lock, as soon as Python runs again.

inline thread_local int calls_that_will_tell = 0;

inline void tell_at_end_of_call() {
  const auto tell = [](PyObject* /*capsule*/) {
    --calls_that_will_tell;
    tell_owners();
  };
  const auto guard = py::reinterpret_steal<py::object>(PyCapsule_New(&calls_that_will_tell, nullptr, tell));
  if (!guard) throw py::error_already_set();
  ++calls_that_will_tell;
  try {
    py::detail::loader_life_support::add_patient(guard);
  } catch (const py::cast_error&) {  // NOLINT(bugprone-empty-catch): py::cast, outside any call
  }
}

inline void tell_soon() {
  static std::atomic<bool> is_scheduled = false;
  if (Py_IsInitialized() == 0) return;
  if (calls_that_will_tell == 0 && PyGILState_Check() != 0) {
    tell_owners();
    return;
  }
  const auto tell = [](void* /*unused*/) {
    is_scheduled = false;
    tell_owners();
    return 0;
  };
  if (!is_scheduled.exchange(true) && Py_AddPendingCall(tell, nullptr) != 0) is_scheduled = false;
}

inline ArrayOwner pytorch_as_owner(py::handle tensor) {
  const auto tell = [](void* array) {
    const py::error_scope exception_in_flight;
    try {
      py::module_::import("torch.autograd.graph").attr("increment_version")(py::handle(static_cast<PyObject*>(array)));
    } catch (py::error_already_set& error) {
      error.discard_as_unraisable("telling PyTorch of a write");
    }
  };
  const auto release = [](void* array) {
    if (Py_IsInitialized() == 0) return;
    const py::gil_scoped_acquire locked;
    Py_DECREF(static_cast<PyObject*>(array));
  };
  return {.array = tensor.inc_ref().ptr(), .tell = tell, .on_note = tell_soon, .release = release};
}

// ---- Arguments ----

// It does not import the library.
inline bool is_instance(py::handle array, const char* library, const char* type) {
  const py::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), library);
  return module && py::hasattr(module, type) && py::isinstance(array, module.attr(type));
}

struct Produced {
  py::object capsule;
  bool is_copy;
};

inline Produced capsule_from(py::handle array) {
  const int device_type = py::int_(py::tuple(array.attr("__dlpack_device__")())[0]);
  py::dict keywords;
  if (const auto stream = dlpack_stream(device_type)) keywords["stream"] = *stream;
  const py::object produce = array.attr("__dlpack__");
  const py::arg_v version("max_version", py::make_tuple(dlpack_major_version, dlpack_minor_version));
  bool cannot_share = false;
  try {
    return {produce(version, py::arg("copy") = false, **keywords), false};
  } catch (const py::error_already_set& error) {
    cannot_share = error.matches(PyExc_BufferError) || error.matches(PyExc_ValueError);
    if (!cannot_share && !error.matches(PyExc_TypeError)) throw;
  }
  try {
    return {produce(version, **keywords), cannot_share};
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return {produce(**keywords), cannot_share};  // a producer from before DLPack 1.0
}

inline Tensor tensor_from(py::handle array) {
  const bool is_pytorchs = is_instance(array, "torch", "Tensor");
  // PyTorch keeps the sign of z.conj().imag apart from its memory, and lends that memory without a word.
  if (is_pytorchs && array.attr("is_neg")().cast<bool>())
    throw py::buffer_error("the tensor has PyTorch's negative bit set; pass t.resolve_neg()");
  if (is_pytorchs) tell_at_end_of_call();
  const auto [capsule, is_copy] = capsule_from(array);
  const bool read_only = is_copy || is_instance(array, "jax", "Array");  // immutable, though not all say so
  for (const DLPackForm form : {DLPackForm::versioned, DLPackForm::legacy}) {
    if (PyCapsule_IsValid(capsule.ptr(), capsule_name(form)) == 0) continue;
    void* managed = PyCapsule_GetPointer(capsule.ptr(), capsule_name(form));
    PyCapsule_SetName(capsule.ptr(), used_capsule_name(form));
    try {
      return import_argument(managed, form, read_only, is_pytorchs ? pytorch_as_owner(array) : ArrayOwner());
    } catch (const Error& error) {
      throw py::buffer_error(error.what());
    }
  }
  throw py::buffer_error("__dlpack__ gave no DLPack capsule, or one that has been used");
}

// ---- Results ----

// What Python holds. Passed back as an argument, to any module, it is the same tensor, with its history.
struct Result {
  Tensor tensor;
  bool is_for_numpy = false;
};

// Null unless the object is a result of a module that has the same libinlay as this one.
inline const Tensor* tensor_in(py::handle object) {
  if (py::isinstance<Result>(object)) return &object.cast<const Result&>().tensor;
  const py::object capsule = py::getattr(object, "_inlay_tensor", py::none());
  const bool is_ours = PyCapsule_CheckExact(capsule.ptr()) && PyCapsule_GetName(capsule.ptr()) == tensor_capsule_name();
  return is_ours ? static_cast<const Tensor*>(PyCapsule_GetPointer(capsule.ptr(), tensor_capsule_name())) : nullptr;
}

template <DLPackForm Form>
py::object capsule_on(void* managed) {
  const PyCapsule_Destructor unless_used = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, capsule_name(Form)) == 0) return;
    const py::error_scope exception_in_flight;
    delete_dlpack(PyCapsule_GetPointer(capsule, capsule_name(Form)), Form);
  };
  PyObject* capsule = PyCapsule_New(managed, capsule_name(Form), unless_used);
  if (capsule != nullptr) return py::reinterpret_steal<py::object>(capsule);
  delete_dlpack(managed, Form);
  throw py::error_already_set();
}

inline py::tuple device_of(const Result& result) try {
  const DLPackDevice device = dlpack_device(result.tensor.device());
  return py::make_tuple(device.type, device.index);
} catch (const Error& error) {
  throw py::buffer_error(error.what());
}

inline py::object to_capsule(const Result& result, const py::object& stream, const py::object& max_version,
                             const py::object& dl_device, const py::object& copy) try {
  const bool is_versioned = !max_version.is_none() && py::tuple(max_version)[0].cast<int>() >= dlpack_major_version;
  DLPackRequest request = {.form = is_versioned ? DLPackForm::versioned : DLPackForm::legacy,
                           .is_from_numpy = result.is_for_numpy};
  if (!stream.is_none()) request.stream = stream.cast<intptr_t>();
  if (!dl_device.is_none()) request.device = {py::int_(py::tuple(dl_device)[0]), py::int_(py::tuple(dl_device)[1])};
  if (!copy.is_none()) request.copy = copy.cast<bool>();
  void* managed = export_result(result.tensor, request);
  return is_versioned ? capsule_on<DLPackForm::versioned>(managed) : capsule_on<DLPackForm::legacy>(managed);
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

inline py::object to_numpy(const Result& result, const py::object& dtype, const py::object& copy) {
  const py::module_ numpy = py::module_::import("numpy");
  const py::object shared = numpy.attr("from_dlpack")(Result{.tensor = result.tensor, .is_for_numpy = true});
  if (copy.is_none()) return numpy.attr("asarray")(shared, dtype);  // only NumPy 2 passes `copy`, or takes None for it
  return numpy.attr("array")(shared, dtype, py::arg("copy") = copy);
}

inline void define_result_type() {
  if (py::detail::get_type_info(typeid(Result)) != nullptr) return;
  py::class_<Result>(py::handle(), "Tensor", py::module_local(), "A tensor of inlay's: pass it to from_dlpack.")
      .def("__dlpack__", &to_capsule, py::kw_only(), py::arg("stream") = py::none(),
           py::arg("max_version") = py::none(), py::arg("dl_device") = py::none(), py::arg("copy") = py::none())
      .def("__dlpack_device__", &device_of)
      .def("__array__", &to_numpy, py::arg("dtype") = py::none(), py::arg("copy") = py::none())
      .def("__repr__", [](const Result& self) { return to_string(self.tensor, {}, nowhere); })
      .def("detach", [](const Result& self) { return Result{self.tensor.detach()}; })
      .def_property_readonly("shape", &shape_of)
      .def_property_readonly("_inlay_tensor",
                             [](const Result& self) { return py::capsule(&self.tensor, tensor_capsule_name()); });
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
    if (!hasattr(source, "__dlpack__")) return false;
    if (const inlay::Tensor* result = python::tensor_in(source)) {
      value = *result;
      python::tell_at_end_of_call();  // it may be a view of PyTorch's memory
      return true;
    }
    value = python::tensor_from(source);
    return true;
  }

  static handle cast(const inlay::Tensor& tensor, return_value_policy /*policy*/, handle /*parent*/) {
    namespace python = inlay::detail::python;
    if (!tensor.defined()) return none().release();
    tensor.strides(python::nowhere);  // a lazy read happens now, and so does any error in it
    python::define_result_type();
    return pybind11::cast(python::Result{tensor}).release();
  }
};
