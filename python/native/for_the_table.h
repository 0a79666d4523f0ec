// What the generated bindings use.
#pragma once

#include "casters.h"
#include "functions.h"
#include "inlay/inlay.h"
#include "module.h"

namespace inlay::python {

inline nb::object to_python(bool answer) { return nb::bool_(answer); }

// A class of named tuples in the module, for the results of an op that has several. It lives as long as the process.
inline nb::handle define_results(nb::module_& module, const char* name, const char* fields) {
  nb::object type = nb::module_::import_("collections").attr("namedtuple")(name, fields);
  type.attr("__module__") = module.attr("__name__");
  module.attr(name) = type;
  return type.release();
}

// It spares the constructor, which is written in Python and takes longer than a small op.
inline nb::object as_results(nb::handle type, const nb::tuple& fields) {
  const nb::tuple arguments = nb::make_tuple(fields);
  return steal_checked(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), arguments.ptr(), nullptr));
}

}  // namespace inlay::python
