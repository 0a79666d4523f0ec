#include <algorithm>

#include "outputs.h"
#include "types.h"

namespace generate {
namespace {

std::string signature_of(const Op& op) {
  std::string text = (op.space.empty() ? "" : op.space + "::") + op.name + "(";
  for (size_t i = 0; i < op.parameters.size(); ++i) {
    const Parameter& parameter = op.parameters[i];
    const bool starts_options = parameter.is_option && !op.parameters[i - 1].is_option;
    if (i > 0) text += starts_options ? "; " : ", ";
    text += parameter.name + (parameter.default_value.empty() ? "" : " = " + parameter.default_value);
  }
  return text + ")" + (op.result == "Tensor" ? "" : " -> " + op.result);
}

std::string remarks_on(const Op& op) {
  Lines remarks;
  if (!op.has_function()) remarks.emplace_back("method only");
  if (op.space.empty() && op.self() != nullptr && !op.has_method()) remarks.emplace_back("function only");
  if (!op.get("operator").empty()) remarks.push_back("`" + op.get("operator") + "`");
  if (op.get("in_place") == "yes" || op.get("in_place") == "own") remarks.push_back("`" + op.name + "_`");
  const std::string sharded = op.get("sharded");
  if (sharded.empty() ? op.get("kind") == "elementwise" : sharded != "no") remarks.emplace_back("sharded");
  return joined(remarks);
}

std::string row_of(const Lines& cells) {
  std::string text = "|";
  for (const std::string& cell : cells) {
    text += " ";
    for (const char letter : cell) text += letter == '|' ? "\\|" : std::string(1, letter);
    text += " |";
  }
  return text + "\n";
}

std::string lambda_of(const std::string& call) { return "[](const Tensors& x) { return " + call + "; }"; }

// "inputs -> expected", and perhaps ", complex".
std::string test_row(const Op& op) {
  const Lines sides = split(op.get("test"), "->");
  const Lines results = split(sides.at(1), ",");
  Lines inputs;
  for (size_t i = 0; i < split(sides[0], ",").size(); ++i) inputs.push_back(fmt::format("x[{}]", i));
  const std::string function =
      fmt::format("inlay::{}{}({})", op.space.empty() ? "" : op.space + "::", op.name, joined(inputs));
  const std::string others = joined({inputs.begin() + 1, inputs.end()});
  Lines forms;
  if (op.has_method()) forms.push_back(lambda_of(fmt::format("x[0].{}({})", op.name, others)));
  if (op.get("in_place") == "yes") forms.push_back(lambda_of(fmt::format("x[0].{}_({})", op.name, others)));
  return fmt::format(
      "    {{.name = \"{}\", .run = {},\n     .inputs = {{{}}}, .expected = {}, .when_empty = {{{{0}}}}, "
      ".takes_complex = {},\n     .other_forms = {{{}}}}},\n",
      op.name, lambda_of(function), sides[0], results[0], results.size() > 1, joined(forms));
}

}  // namespace

void add_reference(Files& files, const Table& table) {
  std::string text = R"(# Ops

Generated from the op table in `src/table`. Each op is a function, and outside `nn::`, `linalg::` and `fft::` also a method
of its first tensor. The parameters after a semicolon may be given by position, or by name in one struct:
`x.sum(1, {.keepdim = true})`. The last column gives the op's operator, its in-place form, and whether a
[`Sharded`](distributed.md) has it.
)";
  for (const Subject& subject : table) {
    text += fmt::format("\n## `<inlay/{}.h>`\n\n{}\n", subject.name, subject.attributes.at("about"));
    if (!subject.structs.empty()) text += "\n| Struct | Fields | |\n|---|---|---|\n";
    for (const Struct& structure : subject.structs)
      text += row_of(
          {"`" + structure.name + "`", "`" + joined(names_of(structure.fields)) + "`", joined(structure.comment, " ")});
    std::string section;
    for (size_t i = 0; i < subject.ops.size(); ++i) {
      const Op& op = subject.ops[i];
      const bool is_a_form = i > 0 && op.name == subject.ops[i - 1].name + "_";
      if (is_a_form) continue;
      if (std::exchange(section, op.section) != op.section)
        text += fmt::format("\n{}.\n\n| Op | Gives | Also |\n|---|---|---|\n", section);
      text += row_of({"`" + signature_of(op) + "`", joined(op.comment, " "), remarks_on(op)});
    }
  }
  files["docs/ops.md"] = text;
}

void add_test_rows(Files& files, const Table& table) {
  std::string rows;
  for (const Op& op : all_ops(table)) {
    if (!op.get("test").empty()) rows += test_row(op);
  }
  files["tests/table_op_cases.cpp"] =
      banner("The rows of the ops that have a test in the table.") +
      "#include \"op_table.h\"\n\nnamespace {\n\nusing testing::Tensors;\n\nconst testing::OpRows rows = {\n" + rows +
      "};\n\n}  // namespace\n";
}

}  // namespace generate
