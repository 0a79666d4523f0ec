// inlay.Tensor. It is a plain type of Python's and not a class of nanobind's, so that its operators and subscripts are
// slots, which cost no lookup and see their operands' true reference counts.
#pragma once

#include <memory>
#include <vector>

#include "running.h"

namespace inlay::python {

using InPlace = Tensor (Tensor::*)(Operand, Caller) const&;
using Compound = void (Tensor::*)(detail::AssignedValue&&) &&;

// `read op= number`, which has been put off. See Note [Compound assignment].
struct PendingUpdate {
  InPlace in_place;
  Compound through_subscript;
  Scalar number;
};

struct TensorObject {
  PyObject header;
  PyObject* weak_references;
  Tensor tensor;
  std::unique_ptr<PendingUpdate> update;
};

extern PyTypeObject* tensor_type;

// Null unless the object is an inlay.Tensor.
inline TensorObject* tensor_object_in(nb::handle object) {
  return Py_IS_TYPE(object.ptr(), tensor_type) ? reinterpret_cast<TensorObject*>(object.ptr()) : nullptr;
}

void finish_update(TensorObject& object);

// The same, for its tensor.
inline Tensor* tensor_in(nb::handle given) {
  TensorObject* object = tensor_object_in(given);
  if (object == nullptr) return nullptr;
  if (object->update) finish_update(*object);
  return &object->tensor;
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
