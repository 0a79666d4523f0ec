#include "functions.h"

#include <structmember.h>

#include <cstddef>
#include <string_view>

#include "conversions.h"

namespace inlay::python {
namespace {

// Each lives as long as the process.
struct FunctionObject {
  PyObject header;
  vectorcallfunc call;
  PyObject* native;
};

PyTypeObject* function_type = nullptr;

PyObject* native_in(PyObject* self) { return reinterpret_cast<FunctionObject*>(self)->native; }

PyObject* call_native(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  return PyObject_Vectorcall(native_in(self), arguments, count, keywords);
}

PyObject* bind_to(PyObject* self, PyObject* object, PyObject* /*type*/) {
  return object == nullptr || object == Py_None ? Py_NewRef(self) : PyMethod_New(self, object);
}

PyObject* attribute_of(PyObject* self, PyObject* name) {
  for (const char* forwarded : {"__name__", "__qualname__", "__module__", "__nb_signature__"}) {
    if (PyUnicode_CompareWithASCIIString(name, forwarded) == 0) return PyObject_GetAttr(native_in(self), name);
  }
  return PyObject_GenericGetAttr(self, name);
}

// help() looks for it in the type.
PyObject* documentation_of(PyObject* self, void* /*unused*/) {
  return PyObject_GetAttrString(native_in(self), "__doc__");
}
PyGetSetDef function_properties[] = {{"__doc__", documentation_of, nullptr, nullptr, nullptr}, {}};

PyMemberDef function_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, call), READONLY, nullptr}, {}};

nb::object wrapped(nb::handle native) {
  FunctionObject* function = PyObject_New(FunctionObject, function_type);
  if (function == nullptr) throw nb::python_error();
  function->call = call_native;
  function->native = native.inc_ref().ptr();
  return nb::borrow(&function->header);
}

}  // namespace

void define_function_type(nb::module_& module) {
  PyType_Slot slots[] = {slot(Py_tp_call, PyVectorcall_Call), slot(Py_tp_descr_get, bind_to),
                         slot(Py_tp_getattro, attribute_of),  {Py_tp_getset, function_properties},
                         {Py_tp_members, function_members},   {}};
  const unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_HAVE_VECTORCALL |
                         Py_TPFLAGS_METHOD_DESCRIPTOR;
  PyType_Spec description = {"inlay._core.Function", sizeof(FunctionObject), 0, flags, slots};
  nb::object type = steal_checked(PyType_FromSpec(&description));
  module.attr("Function") = type;
  function_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

void wrap_functions(nb::module_& module) {
  const auto members = nb::borrow<nb::dict>(PyModule_GetDict(module.ptr()));
  for (const nb::handle name : members.keys()) {
    const nb::object member = members[name];
    if (std::string_view(Py_TYPE(member.ptr())->tp_name).ends_with("nb_func")) members[name] = wrapped(member);
  }
}

}  // namespace inlay::python
