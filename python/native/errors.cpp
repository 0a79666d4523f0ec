#include "errors.h"

#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>

namespace inlay::python {
namespace {

// C++ has one class for a bad index, a bad axis, and values that do not fit a subscript. NumPy raises IndexError for
// the first, ValueError for the last, and a class that is both for an axis.
PyObject* indexing_error = nullptr;

// The library's remedies, as C++ spells them and as Python does. They are replaced in this order.
constexpr std::pair<const char*, const char*> spellings[] = {
    {"move one with to()", "move one with to_device()"},
    {" to(bool_)", " astype(bool)"},
    {" to(", " astype("},
    {"to_vector", "tolist"},
    {"NoGrad", "no_grad()"},
    {"{.retain_graph = true}", "retain_graph=True"},
    {"{.allow_unused = true}", "allow_unused=True"},
    {"{.fast = true}", "fast=True"},
    {", or give it to a CustomFunction as an input", ""},
    {"undefined: it was never assigned, was moved from, or is a gradient that has not arrived", "None"}};

// A message may quote a path, which need not be UTF-8.
void set_error(PyObject* type, const std::exception& error) {
  nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
  for (const auto& [in_cpp, in_python] : spellings) {
    if (message.is_valid() && type != PyExc_OSError && std::strstr(error.what(), in_cpp) != nullptr)
      message = nb::steal(PyObject_CallMethod(message.ptr(), "replace", "ss", in_cpp, in_python));
  }
  if (message.is_valid()) PyErr_SetObject(type, message.ptr());
}

}  // namespace

void set_python_error(const std::exception_ptr& thrown) noexcept {
  try {
    std::rethrow_exception(thrown);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const IndexError& error) {
    set_error(indexing_error, error);
  } catch (const DTypeError& error) {
    set_error(PyExc_TypeError, error);
  } catch (const OutOfMemoryError& error) {
    set_error(PyExc_MemoryError, error);
  } catch (const FileError& error) {
    set_error(PyExc_OSError, error);
  } catch (const Error& error) {
    set_error(PyExc_ValueError, error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error);
  }
}

void refuse_type(const char* wanted, nb::handle given) {
  PyErr_Format(PyExc_TypeError, "expected %s, not %.100s", wanted, Py_TYPE(given.ptr())->tp_name);
  throw nb::python_error();
}

void define_errors(nb::module_& module) {
  const nb::tuple bases = nb::make_tuple(nb::handle(PyExc_IndexError), nb::handle(PyExc_ValueError));
  const char* about = "An index or an axis that is out of range, or values that do not fit a subscript.";
  indexing_error =
      detail::python::checked(PyErr_NewExceptionWithDoc("inlay.IndexingError", about, bases.ptr(), nullptr)).release();
  module.attr("IndexingError") = nb::handle(indexing_error);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* /*unused*/) { set_python_error(thrown); });
}

}  // namespace inlay::python
