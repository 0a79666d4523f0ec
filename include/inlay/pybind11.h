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

#include "inlay/index.h"
#include "inlay/print.h"
#include "inlay/python_dlpack.h"

// Each extension module has its own copy of all this.
#pragma GCC visibility push(hidden)
namespace inlay::detail::python {

namespace py = pybind11;

inline void throw_pending_error() { throw py::error_already_set(); }

inline py::object as_object(Reference reference) { return py::reinterpret_steal<py::object>(reference.release()); }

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

inline py::object to_capsule(const Result& result, const py::args& arguments, const py::kwargs& keywords) {
  return as_object(lend(result.tensor, arguments.ptr(), keywords.ptr(), result.is_for_numpy));
}

inline py::tuple shape_of(const Result& result) {
  py::list sizes;
  for (const int64_t size : result.tensor.shape()) sizes.append(size);
  return {sizes};
}

inline py::object to_array(const Result& result, const py::object& dtype, const py::object& copy) {
  const py::object producer = py::cast(Result{.tensor = result.tensor, .is_for_numpy = true});
  return as_object(to_numpy(producer.ptr(), dtype.ptr(), copy.ptr()));
}

inline void define_result_type() {
  if (py::detail::get_type_info(typeid(Result)) != nullptr) return;
  py::class_<Result>(py::handle(), "Tensor", py::module_local(), "A tensor of inlay's: pass it to from_dlpack.")
      .def("__dlpack__", &to_capsule)
      .def("__dlpack_device__", [](const Result& self) { return as_object(device_of(self.tensor)); })
      .def("__array__", &to_array, py::arg("dtype") = py::none(), py::arg("copy") = py::none())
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
    if (python::is_pytorchs(source.ptr())) python::tell_at_end_of_call();
    value = python::borrow(source.ptr(), python::tell_soon).tensor;
    return true;
  }

  static handle cast(const inlay::Tensor& tensor, return_value_policy /*policy*/, handle /*parent*/) {
    namespace python = inlay::detail::python;
    if (!tensor.defined()) return none().release();
    tensor.strides(inlay::detail::nowhere);  // a lazy read happens now, and so does any error in it
    python::define_result_type();
    return pybind11::cast(python::Result{tensor}).release();
  }
};
