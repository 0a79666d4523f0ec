// The type stubs of the table's ops in Python.
#include <algorithm>

#include "outputs.h"
#include "python_forms.h"

namespace generate {
namespace {

constexpr const char* stub_opening = R"(# Generated from the op table.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex, overload

from .._types import ArrayLike, Arrays, DeviceLike, DTypeLike, Key, Number, Real, Sizes
from . import Tensor
)";

std::string stub_of(const PythonForm& form, const std::vector<PythonForm>& all, bool as_method) {
  const auto is_namesake = [&](const PythonForm& other) {
    return other.module == form.module && other.op.name == form.op.name && (other.is_method || !as_method);
  };
  const std::string indent = as_method ? "    " : "";
  std::string text = std::ranges::count_if(all, is_namesake) > 1 ? indent + "@overload\n" : "";
  text += indent + form.signature(as_method);
  if (form.op.comment.empty()) return text + ": ...\n";
  return text + fmt::format(":\n{}    '''{} '''\n", indent, joined(form.op.comment, " "));
}

std::string stub_of(const Struct& result) {
  std::string text = "class " + result.name + "(NamedTuple):\n";
  for (const Parameter& field : result.fields) text += "    " + field.name + ": Tensor\n";
  return text;
}

}  // namespace

void add_python_stubs(Files& files, const Table& table) {
  std::vector<PythonForm> forms = python_forms(table);
  // A checker wants the overloads of a name side by side.
  std::ranges::stable_sort(forms, {}, [](const PythonForm& form) { return form.op.name; });
  for (const std::string& module : python_modules) {
    if (module == "in_place") continue;
    std::string text = stub_opening;
    text += "\n__all__ = [\"" + joined(exported_names(forms, module), "\", \"") + "\"]\n\n";
    for (const Struct& result : results_in(table, forms, module)) text += stub_of(result);
    for (const PythonForm& form : forms) {
      if (form.module == module) text += stub_of(form, forms, false);
    }
    files["python/stubs/" + module + ".pyi"] = text;
  }
  std::string methods = stub_opening;
  for (const Struct& result : results_in(table, forms, "ops")) methods += "from .ops import " + result.name + "\n";
  methods += "\nclass TableMethods:\n";
  for (const PythonForm& form : forms) {
    if (form.is_method) methods += stub_of(form, forms, true);
  }
  files["python/stubs/methods.pyi"] = methods;
}

}  // namespace generate
