// The ways to call one op: as a function or a method, with its options by position or by name.
#pragma once

#include "table.h"
#include "text.h"

namespace generate {

struct Form {
  // "Tensor sum(TensorRef x, const Axes& axes = {}, ...);"
  std::string declaration(const std::string& indent) const;
  // `owner` is the class or namespace, with its colons; the statements are those before the call.
  std::string definition(const std::string& owner, const std::string& callee, const std::string& statements = {}) const;

  std::string result;
  std::string name;
  Lines parameters;      // each is "type name"
  Lines default_values;  // one for each, or empty
  std::string qualifier;
  Lines arguments;  // one for each parameter of the op
  bool is_by_name = false;
};

enum class Receiver { none, named, temporary };
struct Style {
  bool is_sharded = false;
  bool is_method = false;
  // What the op's own tensor is, if it has a type of its own in this form.
  Receiver receiver = Receiver::none;
};

std::vector<Form> forms_of(const Op& op, const Style& style);
// Those for a named tensor, and then those for a temporary.
std::vector<Form> forms_for_both_receivers(const Op& op, Style style);

// The struct that holds the op's options; it has no fields if there are none.
Struct options_of(const Op& op);

// As doc comments, after the title of the op's section if that is not `section` already.
std::string comments_of(const Op& op, std::string& section, const std::string& indent);

}  // namespace generate
