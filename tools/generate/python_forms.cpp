#include "python_forms.h"

#include <algorithm>
#include <stdexcept>

#include "outputs.h"
#include "types.h"

namespace generate {
namespace {

// The standard or NumPy gives each of these names other arguments or another meaning, so python/inlay spells it.
const Lines spelled_in_python = split(
    "all any arange argmax argmin argsort conj count_nonzero cross cumprod cumsum diagonal diff dot einsum equal "
    "eye flatten flip full full_like histogram imag isin linspace max mean median meshgrid min nanmedian nonzero "
    "prod real repeat reshape roll searchsorted select sort split squeeze stack std sum take tensordot tile to "
    "trace transpose tril triu unique var view where linalg.cross linalg.eig linalg.eigh linalg.eigvals "
    "linalg.eigvalsh linalg.inv linalg.lstsq linalg.matrix_norm linalg.matrix_rank linalg.norm linalg.pinv "
    "linalg.qr linalg.solve linalg.svd linalg.svdvals linalg.vector_norm",
    " ");

const std::map<std::string, std::string> python_types = {
    {"Tensor", "ArrayLike"},
    {"Operand", "ArrayLike"},
    {"Tensors", "Arrays"},
    {"Scalar", "Number"},
    {"int", "SupportsIndex"},
    {"Axis", "SupportsIndex"},
    {"Size", "SupportsIndex"},
    {"double", "Real"},
    {"bool", "bool"},
    {"Text", "str"},
    {"Approximate", "str"},
    {"LossReduction", "str"},
    {"Shape", "Sizes"},
    {"Axes", "Sizes"},
    {"Sides", "Sizes"},
    {"Padding", "Sizes | str"},
    {"Ints", "Sequence[int]"},
    {"Doubles", "ArrayLike"},
    {"DType", "DTypeLike"},
    {"Device", "DeviceLike"},
    {"Key", "Key"},
    {"Range", "tuple[float, float]"},
};

const Struct creation_options = {
    "Options",
    {},
    {{"DType?", "dtype", "{}"}, {"Device?", "device", "{}", true}, {"bool", "requires_grad", "false", true}}};

const Struct& struct_named(const Table& table, const std::string& name) {
  if (name == creation_options.name) return creation_options;
  for (const Subject& subject : table) {
    const auto found = std::ranges::find(subject.structs, name, &Struct::name);
    if (found != subject.structs.end()) return *found;
  }
  throw std::runtime_error("there is no struct " + name);
}

std::string python_type(const Parameter& parameter, bool may_be_left_out) {
  std::string type = parameter.type;
  if (type.ends_with('?')) type.pop_back();
  return python_types.at(type) + (may_be_left_out ? " | None" : "");
}

std::string python_result(const Op& op) { return op.result == "Tensors" ? "tuple[Tensor, ...]" : op.result; }

// These exist for the sake of C++'s braces and bindings, or could be no method in Python.
bool is_for_cpp_alone(const Op& op) {
  const bool is_a_later_argument_written = op.writes() && op.self() != op.parameters.data();
  return is_a_later_argument_written || op.result.ends_with(']') || op.get("function") == "by_argument" ||
         std::ranges::count(op.parameters, "BracedInts", &Parameter::type) > 0;
}

PythonForm python_form(const Op& op, const Table& table) {
  PythonForm form = {op, op.space.empty() ? "ops" : op.space, {}, {}};
  if (op.writes()) form.module = "in_place";
  for (Parameter parameter : op.parameters) {
    if (is_struct(parameter.type)) {
      const Parameters& fields = struct_named(table, parameter.type).fields;
      form.parameters.insert(form.parameters.end(), fields.begin(), fields.end());
      form.arguments.push_back(parameter.type + "{" + joined(names_of(fields)) + "}");
    } else {
      parameter.is_option = false;
      form.parameters.push_back(parameter);
      form.arguments.push_back(parameter.name);
    }
  }
  const std::string full_name = op.space.empty() ? op.name : op.space + "." + op.name;
  const bool is_free = std::ranges::count(spelled_in_python, full_name) == 0;
  form.is_exported = is_free && !op.writes();
  form.is_method = is_free && op.has_method() && op.self() == op.parameters.data();
  return form;
}

}  // namespace

std::string python_default(const Parameter& parameter) {
  const std::string& given = parameter.default_value;
  if (given == "{}") return "None";
  if (given == "true") return "True";
  if (given == "false") return "False";
  return given.starts_with('{') ? "(" + given.substr(1, given.size() - 2) + ")" : given;
}

bool PythonForm::is_positional() const {
  return std::ranges::all_of(parameters,
                             [](const Parameter& one) { return one.is_tensor() && one.default_value.empty(); });
}

std::string PythonForm::keyword(const Parameter& parameter) const {
  if (parameter.name == "keepdim") return "keepdims";
  if (parameter.name == "axes" && op.get("kind") == "reduction") return "axis";
  return parameter.name == "from" ? "from_" : parameter.name;
}

std::string PythonForm::signature(bool as_method) const {
  Lines items;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_option && std::ranges::count(items, "*") == 0) items.emplace_back("*");
    const std::string fallback = python_default(parameter);
    items.push_back(keyword(parameter) + ": " + python_type(parameter, fallback == "None") +
                    (fallback.empty() ? "" : " = " + fallback));
  }
  if (as_method) items[0] = "self";
  if (is_positional()) items.emplace_back("/");
  return fmt::format("def {}({}) -> {}", op.name, joined(items), python_result(op));
}

std::vector<PythonForm> python_forms(const Table& table) {
  std::vector<PythonForm> forms;
  for (const Op& op : all_ops(table)) {
    if (!is_for_cpp_alone(op)) forms.push_back(python_form(op, table));
  }
  return forms;
}

Lines exported_names(const std::vector<PythonForm>& forms, const std::string& module) {
  Lines names;
  for (const PythonForm& form : forms) {
    if (form.module == module && form.is_exported && std::ranges::count(names, form.op.name) == 0)
      names.push_back(form.op.name);
  }
  return names;
}

std::vector<Struct> results_in(const Table& table, const std::vector<PythonForm>& forms, const std::string& module) {
  std::vector<Struct> results;
  for (const PythonForm& form : forms) {
    const std::string& result = form.op.result;
    const bool is_a_struct = result != "bool" && !result.starts_with("Tensor");
    if (form.module == module && is_a_struct && std::ranges::count(results, result, &Struct::name) == 0)
      results.push_back(struct_named(table, result));
  }
  return results;
}

}  // namespace generate
