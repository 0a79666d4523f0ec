// Both sides of Python's DLPack protocol, on Python's C API alone, for <inlay/pybind11.h> and for the Python package.
// Each function needs the interpreter's lock.
#pragma once

#include <Python.h>

#include <cstdint>
#include <utility>

#include "inlay/binding.h"
#include "inlay/dlpack.h"

// Each extension module has its own copy of all this.
#pragma GCC visibility push(hidden)
namespace inlay::detail::python {

// The binding defines this. It throws Python's pending error, as the exception that its library has for one.
[[noreturn]] inline void throw_pending_error();

// Owns a reference, or is null.
class Reference {
 public:
  explicit Reference(PyObject* owned) : object_(owned) {}
  Reference(Reference&& other) noexcept : object_(other.release()) {}
  ~Reference() { Py_XDECREF(object_); }

  explicit operator bool() const { return object_ != nullptr; }
  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

 private:
  PyObject* object_;
};

inline Reference checked(PyObject* new_reference) {
  if (new_reference == nullptr) throw_pending_error();
  return Reference(new_reference);
}

inline void check(int status) {
  if (status < 0) throw_pending_error();
}

inline bool is_true(PyObject* object) {
  const int truth = PyObject_IsTrue(object);
  check(truth);
  return truth != 0;
}

inline intptr_t integer_in(PyObject* number) {
  const Py_ssize_t value = PyNumber_AsSsize_t(number, PyExc_ValueError);
  if (value == -1 && PyErr_Occurred() != nullptr) throw_pending_error();
  return value;
}

inline int integer_at(PyObject* pair, int place) {
  return static_cast<int>(integer_in(checked(PySequence_GetItem(pair, place)).get()));
}

[[noreturn]] inline void throw_buffer_error(const char* message) {
  PyErr_SetString(PyExc_BufferError, message);
  throw_pending_error();
}

// It does not import the library.
inline bool is_instance(PyObject* array, const char* library, const char* type) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), library);
  if (module == nullptr || PyObject_HasAttrString(module, type) == 0) return false;
  const int answer = PyObject_IsInstance(array, checked(PyObject_GetAttrString(module, type)).get());
  check(answer);
  return answer != 0;
}

inline const char* capsule_name(DLPackForm form) {
  return form == DLPackForm::versioned ? "dltensor_versioned" : "dltensor";
}
inline const char* used_capsule_name(DLPackForm form) {
  return form == DLPackForm::versioned ? "used_dltensor_versioned" : "used_dltensor";
}

// Keeps an exception that is on its way from being seen, or lost, by Python code that must run meanwhile.
class ErrorSetAside {
 public:
  ErrorSetAside() { PyErr_Fetch(&type_, &value_, &traceback_); }
  ErrorSetAside(const ErrorSetAside&) = delete;
  ErrorSetAside& operator=(const ErrorSetAside&) = delete;
  ~ErrorSetAside() { PyErr_Restore(type_, value_, traceback_); }

 private:
  PyObject* type_ = nullptr;
  PyObject* value_ = nullptr;
  PyObject* traceback_ = nullptr;
};

// ---- Borrowing ----

inline bool is_pytorchs(PyObject* array) { return is_instance(array, "torch", "Tensor"); }

// PyTorch's autograd must learn of writes to its tensors.
inline ArrayOwner pytorch_as_owner(PyObject* tensor, void (*on_note)()) {
  const auto tell = [](void* array) {
    const ErrorSetAside in_flight;
    const Reference graph(PyImport_ImportModule("torch.autograd.graph"));
    const Reference done(graph ? PyObject_CallMethod(graph.get(), "increment_version", "(O)", array) : nullptr);
    if (!done) PyErr_WriteUnraisable(static_cast<PyObject*>(array));
  };
  const auto release = [](void* array) {
    if (Py_IsInitialized() == 0) return;
    const PyGILState_STATE before = PyGILState_Ensure();
    Py_DECREF(static_cast<PyObject*>(array));
    PyGILState_Release(before);
  };
  Py_INCREF(tensor);
  return {.array = tensor, .tell = tell, .on_note = on_note, .release = release};
}

struct Produced {
  Reference capsule;
  bool is_copy;
};

// Asks for less and less: first for no copy, then for the versioned struct, and then for nothing.
inline Produced capsule_from(PyObject* array) {
  const int device_type = integer_at(checked(PyObject_CallMethod(array, "__dlpack_device__", nullptr)).get(), 0);
  const Reference produce = checked(PyObject_GetAttrString(array, "__dlpack__"));
  const Reference no_arguments = checked(PyTuple_New(0));
  const Reference keywords =
      checked(Py_BuildValue("{s(ii)sO}", "max_version", dlpack_major_version, dlpack_minor_version, "copy", Py_False));
  if (const auto stream = dlpack_stream(device_type))
    check(PyDict_SetItemString(keywords.get(), "stream", checked(PyLong_FromSsize_t(*stream)).get()));
  const auto ask = [&] { return PyObject_Call(produce.get(), no_arguments.get(), keywords.get()); };

  if (PyObject* capsule = ask()) return {Reference(capsule), false};
  const bool cannot_share =
      PyErr_ExceptionMatches(PyExc_BufferError) != 0 || PyErr_ExceptionMatches(PyExc_ValueError) != 0;
  if (!cannot_share && PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw_pending_error();
  PyErr_Clear();
  check(PyDict_DelItemString(keywords.get(), "copy"));

  if (PyObject* capsule = ask()) return {Reference(capsule), cannot_share};
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw_pending_error();
  PyErr_Clear();
  check(PyDict_DelItemString(keywords.get(), "max_version"));
  return {checked(ask()), cannot_share};  // a producer from before DLPack 1.0
}

struct Borrowed {
  Tensor tensor;
  bool is_copy;  // then it is read-only, since a write would be lost
};

// `on_note` is called, on any thread, when a write has been noted that tell_owners() must pass on.
inline Borrowed borrow(PyObject* array, void (*on_note)()) {
  const bool has_owner = is_pytorchs(array);
  // PyTorch keeps the sign of z.conj().imag apart from its memory, and lends that memory without a word.
  if (has_owner && is_true(checked(PyObject_CallMethod(array, "is_neg", nullptr)).get()))
    throw_buffer_error("the tensor has PyTorch's negative bit set; pass t.resolve_neg()");
  const auto [capsule, is_copy] = capsule_from(array);
  const bool read_only = is_copy || is_instance(array, "jax", "Array");  // immutable, though not all say so
  for (const DLPackForm form : {DLPackForm::versioned, DLPackForm::legacy}) {
    if (PyCapsule_IsValid(capsule.get(), capsule_name(form)) == 0) continue;
    void* managed = PyCapsule_GetPointer(capsule.get(), capsule_name(form));
    PyCapsule_SetName(capsule.get(), used_capsule_name(form));
    try {
      const ArrayOwner owner = has_owner ? pytorch_as_owner(array, on_note) : ArrayOwner();
      return {import_argument(managed, form, read_only, owner), is_copy};
    } catch (const Error& error) {
      throw_buffer_error(error.what());
    }
  }
  throw_buffer_error("__dlpack__ gave no DLPack capsule, or one that has been used");
}

// ---- Lending ----

template <DLPackForm Form>
Reference capsule_on(void* managed) {
  const PyCapsule_Destructor unless_used = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, capsule_name(Form)) == 0) return;
    const ErrorSetAside in_flight;
    delete_dlpack(PyCapsule_GetPointer(capsule, capsule_name(Form)), Form);
  };
  PyObject* capsule = PyCapsule_New(managed, capsule_name(Form), unless_used);
  if (capsule == nullptr) delete_dlpack(managed, Form);
  return checked(capsule);
}

// __dlpack_device__
inline Reference device_of(const Tensor& tensor) try {
  const DLPackDevice device = dlpack_device(tensor.device());
  return checked(Py_BuildValue("(ii)", device.type, device.index));
} catch (const Error& error) {
  throw_buffer_error(error.what());
}

// __dlpack__, given the tuple and the dictionary of its arguments.
inline Reference lend(const Tensor& tensor, PyObject* arguments, PyObject* keywords, bool is_for_numpy = false) try {
  static const char* names[] = {"stream", "max_version", "dl_device", "copy", nullptr};
  PyObject* stream = Py_None;
  PyObject* max_version = Py_None;
  PyObject* device = Py_None;
  PyObject* copy = Py_None;
  if (PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__", const_cast<char**>(names), &stream,
                                  &max_version, &device, &copy) == 0)
    throw_pending_error();
  const bool is_versioned = max_version != Py_None && integer_at(max_version, 0) >= dlpack_major_version;
  DLPackRequest request = {.form = is_versioned ? DLPackForm::versioned : DLPackForm::legacy,
                           .is_from_numpy = is_for_numpy};
  if (stream != Py_None) request.stream = integer_in(stream);
  if (device != Py_None) request.device = {integer_at(device, 0), integer_at(device, 1)};
  if (copy != Py_None) request.copy = is_true(copy);
  void* managed = export_result(tensor, request);
  return is_versioned ? capsule_on<DLPackForm::versioned>(managed) : capsule_on<DLPackForm::legacy>(managed);
} catch (const OutOfMemoryError&) {
  throw;
} catch (const Error& error) {
  throw_buffer_error(error.what());
}

// __array__. `producer` is an object whose __dlpack__ lends for NumPy.
inline Reference to_numpy(PyObject* producer, PyObject* dtype, PyObject* copy) {
  const Reference numpy = checked(PyImport_ImportModule("numpy"));
  const Reference shared = checked(PyObject_CallMethod(numpy.get(), "from_dlpack", "(O)", producer));
  const Reference arguments = checked(PyTuple_Pack(2, shared.get(), dtype));
  // Only NumPy 2 passes `copy`, or takes None for it.
  const Reference convert = checked(PyObject_GetAttrString(numpy.get(), copy == Py_None ? "asarray" : "array"));
  const Reference keywords = checked(copy == Py_None ? PyDict_New() : Py_BuildValue("{sO}", "copy", copy));
  return checked(PyObject_Call(convert.get(), arguments.get(), keywords.get()));
}

}  // namespace inlay::detail::python
#pragma GCC visibility pop
