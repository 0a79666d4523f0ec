#include <algorithm>

#include "forms.h"
#include "outputs.h"
#include "types.h"

namespace generate {
namespace {

// "parts" if each rank runs the op on its own, "own" for code in src/dist, the methods that make it up, or "no".
std::string how_sharded(const Op& op) {
  if (!op.get("sharded").empty()) return op.get("sharded");
  if (op.get("kind") != "elementwise") return "no";
  return op.writes() && op.namesake.empty() ? "own" : "parts";
}

int64_t tensors_of(const Op& op) { return std::ranges::count_if(op.parameters, &Parameter::is_tensor); }

// Code of its own gets the op's tensor as a Sharded, unless that may be a plain one.
bool is_known_sharded(const Op& op, const Parameter& parameter) {
  return &parameter == op.self() && (op.writes() || tensors_of(op) == 1);
}

std::string own_declaration(const Op& op) {
  Lines items;
  for (const Parameter& parameter : op.parameters) {
    const std::string type = parameter.is_tensor() ? "detail::ShardedOperand&" : body_type(parameter.type);
    items.push_back((is_known_sharded(op, parameter) ? "const Sharded&" : type) + " " + parameter.name);
  }
  return fmt::format("Sharded {}({});\n", op.body(), joined(items));
}

std::string on_parts(const Op& op) {
  Lines operands;
  Lines arguments;
  for (const Parameter& parameter : op.parameters) {
    const std::string part =
        fmt::format("parts.{}({})", parameter.type == "Tensor" ? "tensor" : "operand", operands.size());
    arguments.push_back(parameter.is_tensor() ? part : parameter.name);
    if (parameter.is_tensor()) operands.push_back("&" + parameter.name);
  }
  return fmt::format("  OnParts parts({{{}}});\n  Sharded out = parts.joined(inlay::{}{}({}));\n", joined(operands),
                     op.space.empty() ? "" : op.space + "::", op.name, joined(arguments));
}

std::string running_sharded(const Op& op) {
  const std::string how = how_sharded(op);
  if (how == "parts" && !op.writes()) return on_parts(op);
  const std::string self = op.self()->name;
  Lines arguments;
  for (const Parameter& parameter : op.parameters) {
    const bool is_moved = how == "parts" && parameter.is_tensor();
    if (is_known_sharded(op, parameter)) {
      arguments.push_back("Access::sharded(" + self + ")");
    } else {
      arguments.push_back(is_moved ? "std::move(" + parameter.name + ")" : parameter.name);
    }
  }
  if (how == "own") return fmt::format("  Sharded out = dist::{}({});\n", op.body(), joined(arguments));
  if (how == "parts")
    return fmt::format("  Sharded out = assign_result(Access::sharded({}), detail::sharded::{}({}, caller));\n", self,
                       op.name.substr(0, op.name.size() - 1), joined(arguments));
  return fmt::format("  Sharded out = Access::sharded({}).{};\n", self, how);
}

std::string entry_head(const Op& op, const std::string& owner) {
  Lines items = declared(op.parameters, sharded_type);
  items.emplace_back("Caller caller");
  return fmt::format("dist::Sharded {}{}({})", owner, op.name, joined(items));
}

std::string sharded_entry(const Op& op) {
  const std::string self = op.self()->name;
  const bool is_view = op.get("kind") == "view";
  std::string text =
      fmt::format("{} {{\n  const core::Scope scope(\"{}\", caller);\n", entry_head(op, "detail::sharded::"), op.name);
  if (op.writes()) text += "  refuse_lost_write(" + self + ");\n";
  if (is_view) text += "  const bool is_of_copy = is_copy(" + self + ");\n";
  return text + running_sharded(op) + (is_view ? "  return as_view(out, is_of_copy);\n}\n" : "  return out;\n}\n");
}

// Any of its tensors may be the sharded one. As a template it matches better than the function of Tensor, to which a
// Sharded converts.
std::string function_template(const Op& op) {
  Lines types;
  Lines items;
  Lines arguments;
  for (const Parameter& parameter : op.parameters) {
    if (parameter.is_tensor()) {
      types.push_back(fmt::format("T{}", types.size()));
      items.push_back(types.back() + "&& " + parameter.name);
      arguments.push_back(fmt::format("std::forward<{}>({})", types.back(), parameter.name));
    } else {
      const std::string start = parameter.default_value.empty() ? "" : " = " + parameter.default_value;
      items.push_back(sharded_type(parameter) + " " + parameter.name + start);
      arguments.push_back(parameter.name);
    }
  }
  items.emplace_back("Caller caller = {}");
  return fmt::format(
      "template <class {}>\nrequires detail::AnySharded<{}>\n{}  return detail::sharded::{}({}, caller);\n}}\n",
      joined(types, ", class "), joined(types), wrapped("dist::Sharded " + op.name + "(", items, ") {"), op.name,
      joined(arguments));
}

struct ShardedTexts {
  void add_functions(const Op& op) {
    const std::string space = op.space.empty() ? "dist" : op.space;
    std::string& text = functions[space];
    if (tensors_of(op) > 1) {
      text += function_template(op);
      return;
    }
    for (const Form& form : forms_for_both_receivers(op, {.is_sharded = true})) {
      text += form.declaration("");
      definitions += form.definition("inlay::" + space + "::", "detail::sharded::" + op.name);
    }
  }

  void add_methods(const Op& op) {
    for (const Form& form : forms_for_both_receivers(op, {.is_sharded = true, .is_method = true})) {
      methods += form.declaration("  ");
      definitions += form.definition("Sharded::", "detail::sharded::" + op.name);
    }
  }

  void add_operator(const Op& op) {
    const bool is_unary = op.parameters.size() == 1;
    const std::string head = fmt::format("dist::Sharded operator{}({})", op.get("operator"),
                                         is_unary ? "ShardedOperand a" : "ShardedOperand a, ShardedOperand b");
    friends += "  friend " + head + ";\n";
    std::string result = fmt::format("sharded::{}(std::move(a), {}caller)", op.name, is_unary ? "" : "std::move(b), ");
    operators += head + " {\n  const Caller caller = a.caller();\n";
    if (const std::string role = role_of_operator(op); !role.empty()) {
      operators += fmt::format("  refuse_chain(\"{}\", a, b, Access::Role::{});\n", op.name, role);
      result = fmt::format("with_role({}, Access::Role::{})", result, role);
    }
    operators += "  return " + result + ";\n}\n";
  }

  void add(const Op& op) {
    entries += entry_head(op, "") + ";\n";
    definitions += sharded_entry(op);
    if (how_sharded(op) == "own") own_code += own_declaration(op);
    if (op.has_function()) add_functions(op);
    if (op.has_method()) add_methods(op);
    if (!op.get("operator").empty() && !op.writes()) add_operator(op);
  }

  std::string entries = "\n";
  std::map<std::string, std::string> functions;  // by namespace
  std::string methods;
  std::string friends;
  std::string own_code;
  std::string definitions;
  std::string operators;
};

}  // namespace

void add_sharded(Files& files, const Table& table) {
  ShardedTexts texts;
  std::map<std::string, bool> has_method;
  for (const Op& op : all_ops(table)) {
    const bool is_sharded = how_sharded(op) != "no";
    if (is_sharded) texts.add(op);
    if (op.has_method()) has_method[op.name] |= is_sharded;
  }
  texts.methods += "\n  // The compiler quotes these lines, so each carries its remedy.\n";
  for (const auto& [name, exists] : has_method) {
    if (exists) continue;
    texts.methods += fmt::format(
        "  template <class... T> void {0}(T&&...) const = delete;  // Sharded has no {0}; use "
        "dist::elementwise, full() or local()\n",
        name);
  }

  const std::string folder = "include/inlay/dist/sharded/";
  files[folder + "methods.h"] =
      banner("The methods of Sharded, which are as Tensor's. This file is a part of that class.") + texts.methods;
  files[folder + "operators.h"] =
      banner("A base of Sharded. As its friends, they never capture arithmetic on plain tensors.") +
      "#pragma once\n\n" + exported("\nclass ShardedOperators {\n" + texts.friends + "};\n", "detail");
  std::string functions = banner("The functions of sharded tensors, which a call such as exp(t) finds unqualified.") +
                          "#pragma once\n\n" + exported(texts.entries, "detail::sharded");
  for (const auto& [space, text] : texts.functions) functions += "\n" + exported("\n" + text, space);
  files[folder + "functions.h"] = functions;
  files["src/dist/declarations.h"] = fmt::format(
      "{}#pragma once\n\n#include \"inlay/dist/sharded_ops.h\"\n\nnamespace inlay::dist {{\n\n{}\n}}  // namespace "
      "inlay::dist\n",
      banner("The ops of Sharded that have code of their own."), texts.own_code);
  files["src/api/sharded.cpp"] = fmt::format(
      "{}#include \"dist/declarations.h\"\n#include \"dist/elementwise.h\"\n#include \"dist/temporaries.h\"\n\n"
      "using namespace inlay;\nusing namespace inlay::dist;\n\n{}\n{}",
      banner("The entry points of Sharded."), visible(texts.definitions), exported(texts.operators, "detail"));
}

}  // namespace generate
