// The type's lifetime, its properties, and its conversions to Python's numbers.
#include "tensor_object.h"

#include <structmember.h>

#include <cstddef>
#include <memory>

#include "conversions.h"
#include "inlay/print.h"

namespace inlay::python {

PyTypeObject* tensor_type = nullptr;

namespace {

void destroy_object(PyObject* self) {
  auto* object = reinterpret_cast<TensorObject*>(self);
  if (object->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  std::destroy_at(&object->tensor);
  std::destroy_at(&object->update);
  PyObject_Free(self);
  Py_DECREF(tensor_type);
}

// The shape of a read under a mask is not known until it has been gathered.
Shape shape_of(const Tensor& given) {
  if (!detail::is_picked(given)) return given.shape(nowhere);
  return run_long([tensor = given] { return tensor.shape(nowhere); });
}

nb::object get_shape(const Tensor& self) {
  const Shape shape = shape_of(self);
  nb::object sizes = steal_checked(PyTuple_New(std::ssize(shape)));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    PyTuple_SET_ITEM(sizes.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  return sizes;
}

nb::object get_size(const Tensor& self) {
  int64_t count = 1;
  for (const int64_t size : shape_of(self)) count *= size;
  return nb::int_(count);
}

nb::object get_ndim(const Tensor& self) { return nb::int_(self.dim(nowhere)); }
nb::object get_dtype(const Tensor& self) { return to_python(self.dtype(nowhere)); }
nb::object get_device(const Tensor& self) { return to_python(self.device(nowhere)); }
nb::object get_requires_grad(const Tensor& self) { return nb::bool_(self.requires_grad(nowhere)); }
nb::object get_is_leaf(const Tensor& self) { return nb::bool_(self.is_leaf(nowhere)); }
nb::object get_grad(const Tensor& self) { return to_python(self.grad(nowhere)); }

void set_requires_grad(const Tensor& self, nb::handle wanted) {
  self.requires_grad_(detail::python::is_true(wanted.ptr()), nowhere);
}
void set_grad(const Tensor& self, nb::handle gradient) { self.set_grad(to_tensor_or_none(gradient), nowhere); }

template <nb::object (*Get)(const Tensor&)>
PyObject* getter(PyObject* self, void* /*unused*/) {
  return guarded([&] { return Get(*tensor_in(self)); });
}

// `del` sets None.
template <void (*Set)(const Tensor&, nb::handle)>
int setter(PyObject* self, PyObject* value, void* /*unused*/) {
  return guarded(-1, [&] {
    Set(Tensor(*tensor_in(self)), value != nullptr ? value : Py_None);
    return 0;
  });
}

PyGetSetDef properties[] = {
    {"shape", getter<get_shape>, nullptr, "The size of each axis.", nullptr},
    {"size", getter<get_size>, nullptr, "The number of elements.", nullptr},
    {"ndim", getter<get_ndim>, nullptr, "The number of axes.", nullptr},
    {"dtype", getter<get_dtype>, nullptr, "The type of the elements.", nullptr},
    {"device", getter<get_device>, nullptr, "Where the elements are.", nullptr},
    {"is_leaf", getter<get_is_leaf>, nullptr, "Whether no recorded op made it.", nullptr},
    {"requires_grad", getter<get_requires_grad>, setter<set_requires_grad>,
     "Whether it is a leaf whose gradient backward() collects, or depends on one.", nullptr},
    {"grad", getter<get_grad>, setter<set_grad>, "The gradient collected so far, or None.", nullptr},
    {}};

PyMemberDef members[] = {{"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY, nullptr},
                         {}};

Py_ssize_t length_of(PyObject* self) {
  return guarded<Py_ssize_t>(-1, [&] {
    const Tensor tensor = *tensor_in(self);
    if (tensor.dim(nowhere) == 0) throw DTypeError("a 0-d tensor has no length");
    return run(are_small(tensor), [&] { return tensor.size(0, nowhere); });
  });
}

int truth_of(PyObject* self) {
  return guarded(-1, [&] {
    const Tensor tensor = *tensor_in(self);
    if (tensor.numel(nowhere) != 1)
      throw Error("the truth of a tensor of shape " + to_string(tensor.shape()) + " is ambiguous; use any() or all()");
    return static_cast<int>(run(are_small(tensor), [&] { return tensor.item<bool>(nowhere); }));
  });
}

nb::object only_number(const Tensor& tensor) {
  if (tensor.numel(nowhere) != 1)
    throw DTypeError("a tensor of shape " + to_string(tensor.shape()) + " is not one number");
  return item(tensor);
}

PyObject* as_int(PyObject* self) {
  return guarded([&] { return steal_checked(PyNumber_Long(only_number(*tensor_in(self)).ptr())); });
}

PyObject* as_float(PyObject* self) {
  return guarded([&] { return steal_checked(PyNumber_Float(only_number(*tensor_in(self)).ptr())); });
}

PyObject* as_index(PyObject* self) {
  return guarded([&] {
    const Tensor& tensor = *tensor_in(self);
    if (!is_integer(tensor.dtype(nowhere)) || tensor.dim(nowhere) != 0)
      throw DTypeError("only a 0-d tensor of an integer dtype can serve as an integer");
    return item(tensor);
  });
}

PyObject* as_text(PyObject* self) {
  return guarded([&] {
    const std::string text = run_long([tensor = *tensor_in(self)] { return to_string(tensor, {}, nowhere); });
    return nb::str(text.data(), text.size());
  });
}

}  // namespace

void finish_update(TensorObject& object) {
  (object.tensor.*object.update->in_place)(Operand(object.update->number, nowhere), nowhere);
  object.update.reset();
}

nb::object to_python(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  TensorObject* object = PyObject_New(TensorObject, tensor_type);
  if (object == nullptr) throw nb::python_error();
  object->weak_references = nullptr;
  std::construct_at(&object->tensor, std::move(tensor));
  std::construct_at(&object->update);
  return nb::steal(&object->header);
}

nb::tuple to_python(std::vector<Tensor> tensors) {
  nb::list objects;
  for (Tensor& tensor : tensors) objects.append(to_python(std::move(tensor)));
  return nb::tuple(objects);
}

void add_method(nb::module_& module, const char* name) {
  nb::setattr(reinterpret_cast<PyObject*>(tensor_type), name, module.attr(name));
}

void define_tensor_type(nb::module_& module) {
  static char about[] = "An array of numbers, which may have a gradient. asarray makes one.";
  Slots slots = {{Py_tp_doc, about},
                 {Py_tp_getset, properties},
                 {Py_tp_members, members},
                 slot(Py_tp_dealloc, destroy_object),
                 slot(Py_tp_repr, as_text),
                 slot(Py_tp_hash, PyObject_HashNotImplemented),
                 slot(Py_mp_length, length_of),
                 slot(Py_nb_bool, truth_of),
                 slot(Py_nb_int, as_int),
                 slot(Py_nb_float, as_float),
                 slot(Py_nb_index, as_index)};
  add_operators(slots);
  add_subscripts(slots);
  slots.push_back({});
  PyType_Spec description = {"inlay.Tensor", sizeof(TensorObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  nb::object type = steal_checked(PyType_FromSpec(&description));
  module.attr("Tensor") = type;
  tensor_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

}  // namespace inlay::python
