#include "forms.h"

#include <algorithm>

#include "types.h"

namespace generate {
namespace {

// Tensor is declared before the structs that have tensors in them.
std::string default_in_class(const Parameter& parameter, const Style& style) {
  const bool is_incomplete = is_struct(parameter.type) || (parameter.type == "Operand?" && !style.is_sharded);
  if (!is_incomplete || parameter.default_value.empty()) return parameter.default_value;
  return "detail::defaults<" + value_type(parameter.type) + ">()";
}

void add_receiver(Form& form, const Parameter& parameter, const Style& style) {
  const bool is_temporary = style.receiver == Receiver::temporary;
  const std::string value = style.is_method ? "*this" : parameter.name;
  form.arguments.push_back(is_temporary ? "std::move(" + value + ")" : value);
  if (style.is_method) {
    form.qualifier = is_temporary ? " &&" : " const&";
  } else {
    form.parameters.push_back((is_temporary ? "dist::Sharded&& " : "const dist::Sharded& ") + parameter.name);
    form.default_values.emplace_back();
  }
}

// It takes the first `count` parameters by position. With a struct of options, the others come from that, or are left
// at their defaults.
Form form_of(const Op& op, const Style& style, size_t count, const std::string& options) {
  Form form;
  form.result = style.is_sharded ? "dist::Sharded" : value_type(op.result);
  form.name = op.name;
  form.is_by_name = !options.empty();
  for (size_t i = 0; i < op.parameters.size(); ++i) {
    const Parameter& parameter = op.parameters[i];
    if (&parameter == op.self() && style.receiver != Receiver::none) {
      add_receiver(form, parameter, style);
    } else if (i < count) {
      form.parameters.push_back((style.is_sharded ? sharded_type : public_type)(parameter) + " " + parameter.name);
      const std::string fallback = style.is_method ? default_in_class(parameter, style) : parameter.default_value;
      form.default_values.push_back(form.is_by_name ? "" : fallback);
      const bool is_moved = style.is_sharded && parameter.is_tensor();
      form.arguments.push_back(is_moved ? "std::move(" + parameter.name + ")" : parameter.name);
    } else if (parameter.is_option) {
      form.arguments.push_back("options." + parameter.name);
    } else {
      form.arguments.push_back(is_struct(parameter.type) ? "options" : parameter.default_value);
    }
  }
  if (form.is_by_name) {
    form.parameters.push_back("const " + options + "& options");
    form.default_values.emplace_back();
  }
  return form;
}

}  // namespace

std::vector<Form> forms_of(const Op& op, const Style& style) {
  const Parameters& all = op.parameters;
  std::vector<Form> forms = {form_of(op, style, all.size(), "")};
  if (style.is_sharded && std::ranges::count(all, "Operand?", &Parameter::type) > 0) return forms;

  const auto count_while = [&](auto holds) -> size_t { return std::ranges::find_if_not(all, holds) - all.begin(); };
  const size_t required = count_while([](const Parameter& parameter) { return parameter.default_value.empty(); });
  const size_t leading = count_while([](const Parameter& parameter) { return !parameter.is_option; });
  if (leading < all.size()) {
    for (size_t count = required; count <= leading; ++count)
      forms.push_back(form_of(op, style, count, op.options_struct()));
  } else if (is_struct(all.back().type)) {
    for (size_t count = required; count + 1 < all.size(); ++count)
      forms.push_back(form_of(op, style, count, all.back().type));
  }
  return forms;
}

std::vector<Form> forms_for_both_receivers(const Op& op, Style style) {
  style.receiver = Receiver::named;
  std::vector<Form> forms = forms_of(op, style);
  style.receiver = Receiver::temporary;
  for (const Form& form : forms_of(op, style)) forms.push_back(form);
  return forms;
}

std::string Form::declaration(const std::string& indent) const {
  Lines items;
  for (size_t i = 0; i < parameters.size(); ++i)
    items.push_back(parameters[i] + (default_values[i].empty() ? "" : " = " + default_values[i]));
  items.emplace_back("Caller = {}");
  const std::string head = is_by_name ? indent + "template <class = detail::ByName>\n" : "";
  return head + wrapped(indent + result + " " + name + "(", items, ")" + qualifier + ";");
}

std::string Form::definition(const std::string& owner, const std::string& callee, const std::string& statements) const {
  Lines items = parameters;
  items.emplace_back("Caller caller");
  const std::string list = "(" + joined(items) + ")" + qualifier;
  std::string text = fmt::format("auto {}{}{} -> {} {{ {}return {}({}, caller); }}\n", owner, name, list, result,
                                 statements, callee, joined(arguments));
  if (!is_by_name) return text;
  return fmt::format("template <class>\n{}template auto {}{}<detail::ByName>{} -> {};\n", text, owner, name, list,
                     result);
}

Struct options_of(const Op& op) {
  Struct options = {op.options_struct(), {"The options of " + op.name + ", by name."}, {}};
  std::ranges::copy_if(op.parameters, std::back_inserter(options.fields), &Parameter::is_option);
  return options;
}

std::string comments_of(const Op& op, std::string& section, const std::string& indent) {
  std::string text;
  if (std::exchange(section, op.section) != op.section)
    text = "\n" + paragraph(indent + "//", "---- " + section + " ----");
  if (!op.comment.empty()) text += "\n" + paragraph(indent + "///", joined(op.comment, " "));
  return text;
}

}  // namespace generate
