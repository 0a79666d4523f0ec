// inlay.Tensor. It is a plain type of Python's and not a class of nanobind's, so that its operators and subscripts are
// slots, which cost no lookup and see their operands' true reference counts.
#pragma once

#include <vector>

#include "running.h"

namespace inlay::python {

struct TensorObject {
  PyObject header;
  PyObject* weak_references;
  Tensor tensor;
};

extern PyTypeObject* tensor_type;

// Null unless the object is an inlay.Tensor.
inline Tensor* tensor_in(nb::handle object) {
  return Py_IS_TYPE(object.ptr(), tensor_type) ? &reinterpret_cast<TensorObject*>(object.ptr())->tensor : nullptr;
}

// An undefined tensor is None.
nb::object to_python(Tensor tensor);
nb::tuple to_python(std::vector<Tensor> tensors);

using Slots = std::vector<PyType_Slot>;
void add_operators(Slots& slots);
void add_subscripts(Slots& slots);
void define_tensor_type(nb::module_& module);

// Makes a wrapped function of the module, whose first argument is a tensor, a method too.
void add_method(nb::module_& module, const char* name);

// The same as the slot wants it.
template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace inlay::python
