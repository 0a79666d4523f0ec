#include <algorithm>

#include "outputs.h"
#include "types.h"

namespace generate {
namespace {

std::string head_of(const Op& op) {
  const Lines items = declared(op.parameters, [](const Parameter& parameter) { return body_type(parameter.type); });
  return fmt::format("{} {}({})", result_type(op), op.body(), joined(items));
}

// A lambda of tensors, which need not use them all.
std::string function_of(const Lines& names, const std::string& expression) {
  Lines items;
  for (const std::string& name : names) items.push_back("[[maybe_unused]] const Tensor& " + name);
  return fmt::format("[]({}) {{ return {}; }}", joined(items), expression);
}

std::string mapping(const Op& op) {
  const std::string dtypes = op.get("dtypes").empty() ? "promoted" : op.get("dtypes");
  return fmt::format("map(op_of<op::{}>, {{{}}}, Dtypes::{})", op.get("functor"), joined(names_of(op.parameters)),
                     dtypes);
}

std::string unary_body(const Op& op) {
  const std::string gradient = op.get("gradient");
  const bool uses_result = mentions(gradient, "y");
  const std::string kept = uses_result ? "y" : "x";
  std::string value = mapping(op);
  if (!op.get("complex").empty())
    value = fmt::format("is_complex(x.dtype()) ? (Unrecorded(), {}) : {}", op.get("complex"), value);
  std::string keeps = mentions(gradient, "x") ? "input" : "nothing";
  if (uses_result) keeps = "result";
  Lines fields = {".value = " + function_of({"x"}, value), ".keeps = Keeps::" + keeps,
                  ".gradient = " + function_of({"g", kept}, gradient)};
  if (!op.get("poles").empty()) fields.push_back(".poles = " + function_of({kept}, op.get("poles")));
  if (!op.get("gradient_functor").empty())
    fields.push_back(".gradient_functor = op_of<op::" + op.get("gradient_functor") + ">");
  return fmt::format("constexpr Unary {0} = {{{1}}}; {2} {{ return {0}(x); }}", op.entry, joined(fields), head_of(op));
}

std::string binary_body(const Op& op) {
  Lines rules;
  for (const std::string& rule : split(op.get("gradient"), ";")) rules.push_back(function_of({"g", "a", "b"}, rule));
  const std::string origin = op.get("origin").empty() ? "regular" : op.get("origin");
  return fmt::format(
      "constexpr BinaryRule {0}[] = {{{1}}}; {2} {{ return with_rules({3}, a, b, {0}[0], {0}[1], Origin::{4}); }}",
      op.entry, joined(rules), head_of(op), mapping(op), origin);
}

// Empty for an op whose code is in src/ops.
std::string body_of(const Op& op) {
  if (op.get("is").empty() && op.get("functor").empty()) return "";
  if (op.get("gradient").empty())
    return fmt::format("{} {{ return {}; }}", head_of(op), op.get("is").empty() ? mapping(op) : op.get("is"));
  return op.parameters.size() == 1 ? unary_body(op) : binary_body(op);
}

// What jvp finds the gradients of the table by.
std::string listed_derivatives(const Table& table) {
  std::string items;
  for (const Op& op : all_ops(table)) {
    if (op.get("gradient").empty() || body_of(op).empty() || op.writes()) continue;
    const std::string rules = op.parameters.size() == 1 ? "&" + op.entry : "nullptr, " + op.entry;
    items += fmt::format("    {{\"{}\", {}}},\n", op.name, rules);
  }
  return fmt::format(
      "std::span<const TableGradient> gradients_in_the_table() {{\n"
      "  static constexpr TableGradient all[] = {{\n{}  }};\n  return all;\n}}\n",
      items);
}

}  // namespace

void add_bodies(Files& files, const Table& table) {
  std::string includes;
  for (const Subject& subject : table) includes += "#include \"inlay/" + subject.name + ".h\"\n";
  std::string declarations;
  std::string bodies;
  Lines functors;
  for (const Op& op : all_ops(table)) {
    if (op.namesake.empty()) declarations += head_of(op) + ";\n";
    if (const std::string body = body_of(op); !body.empty()) bodies += fmt::format("#line {}\n{}\n", op.place, body);
    for (const char* key : {"functor", "gradient_functor"}) {
      if (!op.get(key).empty()) functors.push_back(op.get(key));
    }
  }
  files["src/ops/declarations.h"] =
      fmt::format("{}#pragma once\n\n{}\nnamespace inlay::core {{\n\n{}\n}}  // namespace inlay::core\n",
                  banner("The own code of each op, which runs within its Call."), includes, declarations);
  files["src/api/bodies.cpp"] = fmt::format(
      "{}#include \"api/for_the_table.h\"\n\nnamespace inlay::core {{\n\n{}\n}}  // namespace inlay::core\n",
      banner("The code of the ops that have it in the table."), bodies + listed_derivatives(table));
  files["src/kernels/table_functors.h"] = banner("A part of functors.h: those that the table names.") +
                                          wrapped("using Functors = OthersAnd<", functors, ">;");
}

}  // namespace generate
