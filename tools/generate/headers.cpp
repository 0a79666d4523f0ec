#include <algorithm>
#include <stdexcept>

#include "forms.h"
#include "outputs.h"
#include "types.h"

namespace generate {
namespace {

std::string fields_of(const Struct& structure) {
  std::string text;
  for (const Parameter& field : structure.fields) {
    const std::string start = field.default_value.empty() ? "" : " = " + field.default_value;
    text += fmt::format("  {} {}{};\n", value_type(field.type), field.name, start);
  }
  return text;
}

std::string definition_of(const Struct& structure) {
  return fmt::format("\n{}struct {} {{\n{}}};\n", paragraph("///", joined(structure.comment, " ")), structure.name,
                     fields_of(structure));
}

// Adds those that the subject names or needs. Several ops may share one struct of options.
void collect_structs(std::vector<Struct>& structs, const Subject& subject) {
  structs.insert(structs.end(), subject.structs.begin(), subject.structs.end());
  for (const Op& op : subject.ops) {
    const Struct options = options_of(op);
    if (options.fields.empty()) continue;
    const auto earlier = std::ranges::find(structs, options.name, &Struct::name);
    if (earlier == structs.end()) {
      structs.push_back(options);
    } else if (fields_of(*earlier) != fields_of(options)) {
      throw std::runtime_error(fmt::format("{} has other options than the {} of another op", op.name, options.name));
    }
  }
}

// zeros({3}, float64). As a template, it does not take {} for a dtype.
std::string with_just_a_dtype(const Op& op) {
  Parameters leading(op.parameters.begin(), op.parameters.end() - 1);
  Lines items = declared(leading, public_type);
  items.insert(items.end(), {"T dtype", "Caller caller = {}"});
  return fmt::format("template <std::same_as<DType> T>\n{}  return {}({}, Options{{dtype}}, caller);\n}}\n",
                     wrapped("Tensor " + op.name + "(", items, ") {"), op.name, joined(names_of(leading)));
}

std::string header_of(const Subject& subject) {
  std::map<std::string, std::string> attributes = subject.attributes;
  std::string text;
  if (!attributes["using"].empty()) text += "\n";
  for (const std::string& name : split(attributes["using"], ",")) text += "using inlay::" + name + ";\n";
  std::vector<Struct> structs;
  if (!attributes["namespace"].empty()) collect_structs(structs, subject);
  for (const Struct& structure : structs) text += definition_of(structure);

  std::string section;
  for (const Op& op : subject.ops) {
    if (!op.has_function() || op.get("function") == "by_argument") continue;
    text += comments_of(op, section, "");
    for (const Form& form : forms_of(op, {})) text += form.declaration("");
    if (op.parameters.back().type == "Options") text += with_just_a_dtype(op);
  }
  std::string includes;
  for (const std::string& name : split(attributes["include"] + ", inlay/tensor.h", ","))
    includes += "#include \"" + name + "\"\n";
  return banner(attributes["about"]) + "#pragma once\n\n" + includes + "\n" + exported(text, attributes["namespace"]);
}

// A value that is an Operand already would make the forms for && and const& ambiguous, but for the template.
constexpr const char* compound_assignment = R"(  Tensor& operator{0}=(Operand value) &;
  const Tensor& operator{0}=(Operand value) const&;
  void operator{0}=(detail::AssignedValue&& value) &&;
  template <std::same_as<Operand> T>
  void operator{0}=(const T& value) && {{ std::move(*this) {0}= {{value, value.caller()}}; }}
)";

std::string methods_of(const Table& table) {
  std::string text = banner(
      "The methods of Tensor that are ops. Each is there twice, since a temporary can be dropped "
      "early, and a write to one may be lost. This file is a part of that class.");
  std::string section;
  for (const Op& op : all_ops(table)) {
    if (!op.has_method()) continue;
    text += comments_of(op, section, "  ");
    for (const Form& form : forms_for_both_receivers(op, {.is_method = true})) text += form.declaration("  ");
    if (has_compound_assignment(op)) text += fmt::format(fmt::runtime(compound_assignment), op.get("operator"));
  }
  return text;
}

std::string operators_of(const Table& table) {
  std::string friends;
  for (const Op& op : all_ops(table)) {
    if (op.get("function") == "by_argument")
      friends += fmt::format("  /// {}\n  friend Tensor {}(TensorRef x);\n", joined(op.comment, " "), op.name);
    if (op.get("operator").empty() || op.writes()) continue;
    // As an Operand, it would match no better than the built-in operator does, by Tensor's deleted conversion to bool.
    const std::string first = is_logical(op) ? "Tensor" : "Operand";
    const std::string operands = first + (op.parameters.size() == 1 ? " x" : " a, Operand b");
    friends += fmt::format("  friend Tensor operator{}({});  ///< {}\n", op.get("operator"), operands, op.name);
  }
  const std::string text =
      "\n// A base of Tensor. As its friends, they never capture arithmetic on other types.\n"
      "class Operators {\n" +
      friends + "};\n";
  return banner("The operators of Tensor, each of which spells an op.") +
         "#pragma once\n\n#include \"inlay/arguments.h\"\n\n" + exported(text, "detail") +
         "\n#include \"inlay/tensor.h\"\n";
}

}  // namespace

std::string role_of_operator(const Op& op) {
  const std::string symbol = op.get("operator");
  if (symbol == "==" || symbol == "!=") return "equality";
  return symbol == "<" || symbol == "<=" || symbol == ">" || symbol == ">=" ? "ordering" : "";
}

bool is_logical(const Op& op) {
  const std::string symbol = op.get("operator");
  return symbol == "&&" || symbol == "||" || symbol == "!";
}

bool has_compound_assignment(const Op& op) {
  const bool is_arithmetic = !op.get("operator").empty() && !is_logical(op) && role_of_operator(op).empty();
  return op.writes() && op.parameters.size() == 2 && is_arithmetic;
}

void add_headers(Files& files, const Table& table) {
  std::vector<Struct> structs;
  for (const Subject& subject : table) {
    files["include/inlay/" + subject.name + ".h"] = header_of(subject);
    if (subject.ops.front().space.empty()) collect_structs(structs, subject);
  }
  std::string names = "\n";
  std::string definitions;
  for (const Struct& structure : structs) {
    names += "struct " + structure.name + ";\n";
    definitions += definition_of(structure);
  }
  files["include/inlay/tensor/names.h"] =
      banner("The structs that Tensor's methods name.") + "#pragma once\n\n" + exported(names);
  files["include/inlay/tensor/structs.h"] =
      banner("The options that ops take by name, and their results where they have several.") + "#pragma once\n\n" +
      exported(definitions);
  files["include/inlay/tensor/methods.h"] = methods_of(table);
  files["include/inlay/operators.h"] = operators_of(table);
}

}  // namespace generate
