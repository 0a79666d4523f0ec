// The table's ops as functions of nanobind's. python/native/for_the_table.h has what they use.
#include <algorithm>

#include "outputs.h"
#include "python_forms.h"
#include "types.h"

namespace generate {
namespace {

// An op of one of these kinds is quick if its tensors are small.
const Lines kinds_that_go_by_size = {"elementwise", "view", "reduction", "masked", "indexed", "same_shape", "product"};

bool holds_a_tensor(const Parameter& parameter) { return parameter.is_tensor() || parameter.type == "Operand?"; }

bool has_reduced_axes(const Op& op, const Parameter& parameter) {
  return op.get("kind") == "reduction" && parameter.type == "Axes" && parameter.default_value == "{}";
}

std::string bound_type(const Op& op, const Parameter& parameter) {
  static const std::map<std::string, std::string> own = {{"double", "Real"},
                                                         {"double?", "std::optional<Real>"},
                                                         {"bool", "Flag"},
                                                         {"Approximate", "std::string_view"},
                                                         {"LossReduction", "std::string_view"}};
  if (has_reduced_axes(op, parameter)) return "ReducedAxes";
  return own.contains(parameter.type) ? own.at(parameter.type) : value_type(parameter.type);
}

// The statements that turn the standard's meaning into that of C++.
std::string bridging(const PythonForm& form) {
  const Op& op = form.op;
  Lines promoted;
  std::string text;
  for (const Parameter& parameter : form.parameters) {
    if (holds_a_tensor(parameter) && parameter.name != "mask") promoted.push_back(parameter.name);
    if (!has_reduced_axes(op, parameter)) continue;
    text += fmt::format("    if (axes.are_none) {0} = {0}.unsqueeze(-1, nowhere);\n", op.self()->name);
    if (std::ranges::count(form.parameters, "keepdim", &Parameter::name) > 0)
      text += "    if (axes.are_none) keepdim = {false};\n";
  }
  // A value that is stored takes the dtype of its target.
  if (promoted.size() < 2 || op.writes() || op.name == "masked_fill") return text;
  if (op.get("kind") == "elementwise") text += "    promote(Promoting::with_0d_tensors, " + joined(promoted) + ");\n";
  if (op.get("kind") == "product") text += "    promote(Promoting::always, " + joined(promoted) + ");\n";
  return text;
}

std::string call_of(const PythonForm& form) {
  const Op& op = form.op;
  Lines arguments = form.arguments;
  for (size_t i = 0; i < op.parameters.size(); ++i) {
    if (op.parameters[i].is_tensor()) arguments[i] = "std::move(" + arguments[i] + ")";
    if (has_reduced_axes(op, op.parameters[i])) arguments[i] += ".axes";
  }
  arguments.emplace_back("nowhere");
  if (op.has_function())
    return fmt::format("inlay::{}{}({})", op.space.empty() ? "" : op.space + "::", op.name, joined(arguments));
  arguments.erase(arguments.begin());
  return fmt::format("{}.{}({})", op.self()->name, op.name, joined(arguments));
}

std::string function_for(const PythonForm& form) {
  Lines parameters;
  Lines tensors;
  for (const Parameter& parameter : form.parameters) {
    parameters.push_back(bound_type(form.op, parameter) + " " + parameter.name);
    if (holds_a_tensor(parameter)) tensors.push_back(parameter.name);
  }
  const bool goes_by_size = std::ranges::count(kinds_that_go_by_size, form.op.get("kind")) > 0 && !tensors.empty();
  return fmt::format("nb::object {}({}) {{\n  return to_python(run({}, [&] {{\n{}    return {};\n  }}));\n}}\n",
                     form.op.entry, joined(parameters), goes_by_size ? "are_small(" + joined(tensors) + ")" : "false",
                     bridging(form), call_of(form));
}

std::string argument_for(const PythonForm& form, const Parameter& parameter) {
  const std::string& given = parameter.default_value;
  const std::string named = "nb::arg(\"" + form.keyword(parameter) + "\")";
  if (given.empty()) return named + (form.module == "nn" && parameter.type == "Tensor" ? ".none()" : "");
  if (given == "{}") return named + " = nb::none()";
  return named + " = " + (given.starts_with('{') ? "nb::make_tuple" + python_default(parameter) : given);
}

std::string definition_for(const PythonForm& form) {
  Lines items = {'"' + form.op.name + '"', form.op.entry, "nb::sig(R\"_(" + form.signature() + ")_\")"};
  for (const Parameter& parameter : form.is_positional() ? Parameters() : form.parameters) {
    if (parameter.is_option && std::ranges::count(items, "nb::kw_only()") == 0) items.emplace_back("nb::kw_only()");
    items.push_back(argument_for(form, parameter));
  }
  if (!form.op.comment.empty()) items.push_back("R\"_(" + joined(form.op.comment, " ") + ")_\"");
  return fmt::format("  {}.def({});\n", form.module, joined(items));
}

std::string conversion_for(const Struct& result, const std::string& module) {
  Lines fields;
  for (const Parameter& field : result.fields) fields.push_back("to_python(std::move(results." + field.name + "))");
  return fmt::format(
      "nb::handle class_of_{0};\nnb::object to_python({1}{0} results) {{ return as_results(class_of_{0}, "
      "nb::make_tuple({2})); }}\n",
      result.name, module == "ops" ? "" : module + "::", joined(fields));
}

}  // namespace

void add_python_bindings(Files& files, const Table& table) {
  const std::vector<PythonForm> forms = python_forms(table);
  std::string functions;
  std::string definitions;
  for (const std::string& module : python_modules) {
    definitions += fmt::format("  nb::module_ {0} = module.def_submodule(\"{0}\");\n", module);
    for (const Struct& result : results_in(table, forms, module)) {
      functions += conversion_for(result, module);
      definitions += fmt::format("  class_of_{0} = define_results({1}, \"{0}\", \"{2}\");\n", result.name, module,
                                 joined(names_of(result.fields), " "));
    }
    definitions += fmt::format("  {}.attr(\"__all__\") = nb::str(\"{}\").attr(\"split\")();\n", module,
                               joined(exported_names(forms, module), " "));
  }
  std::string methods;
  for (const PythonForm& form : forms) {
    functions += function_for(form);
    definitions += definition_for(form);
    if (form.is_method) methods += fmt::format("  add_method({}, \"{}\");\n", form.module, form.op.name);
  }
  for (const std::string& module : python_modules) definitions += fmt::format("  wrap_functions({});\n", module);
  files["python/table.cpp"] = fmt::format(
      "{}#include \"for_the_table.h\"\n\nnamespace inlay::python {{\nnamespace {{\n\nusing python::to_python;\n\n{}\n"
      "}}  // namespace\n\nvoid define_table(nb::module_& module) {{\n{}{}}}\n\n}}  // namespace inlay::python\n",
      banner("The ops, for Python."), functions, definitions, methods);
}

}  // namespace generate
