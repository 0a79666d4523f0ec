// Python's objects as the arguments of ops, and results as Python's objects. A conversion that fails throws.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "tensor_object.h"

namespace inlay::python {

inline nb::object steal_checked(PyObject* new_reference) {
  return nb::steal(detail::python::checked(new_reference).release());
}

// ---- Arrays: array_likes.cpp ----

inline bool is_number(nb::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || PyComplex_Check(object.ptr());
}
// An array of another library, a buffer, or a sequence that may hold numbers.
bool is_foreign_array(nb::handle object);
inline bool is_list_or_tuple(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

inline bool is_array_like(nb::handle object) {
  return tensor_object_in(object) != nullptr || is_number(object) || is_foreign_array(object);
}

struct Elements {
  Tensor tensor;
  bool is_new;  // whether it shares no memory with the object
};
// Numbers of Python's are stored in the dtype, if one is given. An array keeps its own.
Elements elements_of(nb::handle object, std::optional<DType> dtype = {});
Elements borrow_by_dlpack(nb::handle array);

inline Tensor to_tensor(nb::handle object) {
  const Tensor* tensor = tensor_in(object);
  return tensor != nullptr ? *tensor : elements_of(object).tensor;
}
inline Tensor to_tensor_or_none(nb::handle object) { return object.is_none() ? Tensor() : to_tensor(object); }
std::vector<Tensor> to_tensors(nb::handle sequence);

// ---- Numbers: numbers.cpp ----

// It also takes a 0-d array that requires no gradient.
Scalar to_scalar(nb::handle number);
double to_double(nb::handle number);
// One integer or several. None is an empty list.
Shape to_shape(nb::handle sizes);

nb::object item(const Tensor& tensor);
nb::object to_list(const Tensor& tensor);

inline Operand to_operand(nb::handle object) {
  if (const Tensor* tensor = tensor_in(object)) return {*tensor, nowhere};
  if (is_number(object)) return {to_scalar(object), nowhere};
  return {to_tensor(object), nowhere};
}

// ---- Dtypes and devices: dtypes_and_devices.cpp ----

// It also takes a name, a dtype of NumPy's, and bool, int, float and complex.
DType to_dtype(nb::handle dtype);
// It also takes a name.
Device to_device(nb::handle device);
bool is_device(nb::handle object);
nb::object to_python(DType dtype);
nb::object to_python(Device device);

// ---- Keys: subscripts.cpp ----

Key to_key(nb::handle key);

}  // namespace inlay::python
