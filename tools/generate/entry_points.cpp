#include <algorithm>

#include "forms.h"
#include "outputs.h"
#include "types.h"

namespace generate {
namespace {

// A call may rebind these two, and drops them if they are temporaries.
std::string entry_type(const Parameter& parameter) {
  if (parameter.is_tensor()) return parameter.type == "Tensor" ? "TensorRef" : "Operand&";
  return body_type(parameter.type);
}

std::string finishing(const Op& op, const Table& table) {
  if (op.result == "bool") return "";
  if (op.result.starts_with("Tensor")) return "  call.finish(out);\n";
  Lines fields;
  for (const Subject& subject : table) {
    const auto found = std::ranges::find(subject.structs, op.result, &Struct::name);
    if (found == subject.structs.end()) continue;
    for (const Parameter& field : found->fields) fields.push_back("&out." + field.name);
  }
  return "  call.finish_each({" + joined(fields) + "});\n";
}

std::string running(const Op& op) {
  Lines arguments;
  if (op.namesake.empty()) {
    for (const Parameter& parameter : op.parameters)
      arguments.push_back(parameter.name + (parameter.type == "Tensor" ? ".get()" : ""));
    return fmt::format("  auto out = {}({});\n", op.body(), joined(arguments));
  }
  const std::string target = op.self()->name;
  for (const Parameter& parameter : op.parameters)
    arguments.push_back(parameter.name == target ? "Self(target)" : parameter.name);
  return fmt::format("  const Tensor& target = {}.get();\n  Tensor out = assign_result(target, {}({}, caller));\n",
                     target, op.namesake, joined(arguments));
}

// An op that gives a bool only reads the results of others.
std::string transforming(const Op& op) {
  if (op.result == "bool") return "";
  return fmt::format(
      "  if (is_transforming() && needs_a_rule(arguments)) [[unlikely]]\n"
      "    return transformed(info, arguments, {}, caller);\n",
      op.entry);
}

std::string entry_of(const Op& op, const Table& table) {
  Lines items = declared(op.parameters, entry_type);
  items.emplace_back("Caller caller");
  const std::string info =
      fmt::format(R"({{"{}", OpKind::{}, "{}", {}, {}}})", op.name, op.get("kind"),
                  joined(names_of(op.parameters), " "), op.writes(), !op.get("checks_values").empty());
  // The result is built in place, and so keeps its role, only if every return in its function names it.
  const std::string plain = fmt::format(
      "  return [&]() __attribute__((always_inline)) {{\n  Call call(info, arguments, caller);\n{}{}  return out;\n  "
      "}}();\n",
      running(op), finishing(op, table));
  return fmt::format(
      "[[gnu::noinline]] {} {}({}) {{\n  static constexpr OpInfo info = {};\n"
      "  const Argument arguments[] = {{{}}};\n{}{}}}\n",
      result_type(op), op.entry, joined(items), info, joined(names_of(op.parameters)), transforming(op), plain);
}

std::string methods_for(const Op& op) {
  std::string text;
  for (Form form : forms_for_both_receivers(op, {.is_method = true})) {
    std::string& receiver = form.arguments[op.self() - op.parameters.data()];
    if (op.self()->type == "Operand") receiver = fmt::format("Self({})", receiver);
    text += form.definition("Tensor::", op.entry);
  }
  return text;
}

std::string operator_for(const Op& op) {
  const std::string head = "Tensor operator" + op.get("operator");
  if (is_logical(op) && op.parameters.size() == 1)
    return fmt::format("{}(Tensor x) {{ return {}(std::move(x), {{{{}}, nullptr, 0}}); }}\n", head, op.entry);
  if (is_logical(op)) {
    return fmt::format(
        "{}(Tensor left, Operand b) {{\n  Operand a(std::move(left), b.caller());\n  return {}(a, b, "
        "b.caller());\n}}\n",
        head, op.entry);
  }
  if (op.parameters.size() == 1)
    return fmt::format("{}(Operand x) {{ return {}(std::move(Handle::tensor(x)), x.caller()); }}\n", head, op.entry);
  const std::string result = op.entry + "(a, b, a.caller())";
  const std::string role = role_of_operator(op);
  if (role.empty()) return fmt::format("{}(Operand a, Operand b) {{ return {}; }}\n", head, result);
  return fmt::format(
      "{0}(Operand a, Operand b) {{\n  refuse_chain(\"{1}\", a, b, Role::{2});\n"
      "  return Handle::with_role({3}, Role::{2});\n}}\n",
      head, op.name, role, result);
}

constexpr const char* compound_definitions =
    R"(Tensor& Tensor::operator{0}=(Operand value) & {{ {1}(*this, value, value.caller()); return *this; }}
const Tensor& Tensor::operator{0}=(Operand value) const& {{ {1}(*this, value, value.caller()); return *this; }}
void Tensor::operator{0}=(detail::AssignedValue&& value) && {{ update_temporary(*this, value, {1}, "{0}"); }}
)";

}  // namespace

void add_entry_points(Files& files, const Table& table) {
  std::string entries;
  std::string forms;
  std::string friends;
  for (const Op& op : all_ops(table)) {
    entries += entry_of(op, table);
    if (op.get("function") == "by_argument") {
      friends += fmt::format("Tensor {}(TensorRef x) {{ return {}(x, {{{{}}, nullptr, 0}}); }}\n", op.name, op.entry);
    } else if (op.has_function()) {
      const std::string space = op.space.empty() ? "inlay::" : "inlay::" + op.space + "::";
      for (const Form& form : forms_of(op, {})) forms += form.definition(space, op.entry);
    }
    if (op.has_method()) forms += methods_for(op);
    if (has_compound_assignment(op))
      forms += fmt::format(fmt::runtime(compound_definitions), op.get("operator"), op.entry);
    if (!op.get("operator").empty() && !op.writes()) friends += operator_for(op);
  }
  files["src/api/entry_points.cpp"] = fmt::format(
      "{}#include \"api/transformed.h\"\n#include \"indexing/operators.h\"\n#include \"ops/composing.h\"\n\n"
      "using namespace inlay;\nusing namespace inlay::core;\nusing Role = Handle::Role;\n\n"
      "namespace {{\n{}}}  // namespace\n\n{}\n{}",
      banner("Every form of an op calls one entry point, which runs the op's own code within a Call."), entries,
      visible(forms), exported(friends, "detail"));
}

}  // namespace generate
