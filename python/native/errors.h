// How C++ exceptions become Python's.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "inlay/python_dlpack.h"

inline void inlay::detail::python::throw_pending_error() { throw nanobind::python_error(); }

namespace inlay::python {

namespace nb = nanobind;

void define_errors(nb::module_& module);
void set_python_error(const std::exception_ptr& thrown) noexcept;

// For a slot of a type, which nanobind does not call: what `work` gives, or `failure` with Python's error set.
template <class Result, class Work>
Result guarded(Result failure, Work work) noexcept {
  try {
    return work();
  } catch (...) {
    set_python_error(std::current_exception());
    return failure;
  }
}

template <class Work>
PyObject* guarded(Work work) noexcept {
  return guarded<PyObject*>(nullptr, [&] { return work().release().ptr(); });
}

// Throws TypeError: "expected WANTED, not TYPE".
[[noreturn]] void refuse_type(const char* wanted, nb::handle given);

}  // namespace inlay::python
