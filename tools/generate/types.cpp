#include "types.h"

#include <algorithm>

namespace generate {
namespace {

// Any other type has its name in C++.
const std::map<std::string, std::string> spellings = {
    {"int", "int64_t"},
    {"Axis", "int64_t"},
    {"Size", "int64_t"},
    {"Text", "std::string_view"},
    {"Range", "std::pair<double, double>"},
    {"Tensors", "std::vector<Tensor>"},
    {"Tensor[2]", "std::array<Tensor, 2>"},
    {"Tensor[3]", "std::array<Tensor, 3>"},
    {"Ints", "std::vector<int64_t>"},
    {"BracedInts", "std::initializer_list<int64_t>"},
    {"Doubles", "std::vector<double>"},
    {"Sides", "nn::Sides"},
    {"Padding", "nn::Padding"},
};
const Lines numbers = {"int", "double", "bool"};
const Lines small_types = {"int",  "double", "bool",  "int?",   "double?",    "Axis",        "Axis?",
                           "Size", "Text",   "DType", "Device", "BracedInts", "Approximate", "LossReduction"};

bool is_among(const Lines& types, const std::string& type) { return std::ranges::count(types, type) > 0; }

}  // namespace

std::string value_type(const std::string& type) {
  if (type.ends_with('?')) return "std::optional<" + value_type(type.substr(0, type.size() - 1)) + ">";
  return spellings.contains(type) ? spellings.at(type) : type;
}

std::string result_type(const Op& op) {
  const bool is_nested = !op.space.empty() && op.result != "bool" && !op.result.starts_with("Tensor");
  return (is_nested ? op.space + "::" : "") + value_type(op.result);
}

std::string body_type(const std::string& type) {
  return is_among(small_types, type) ? value_type(type) : "const " + value_type(type) + "&";
}

std::string public_type(const Parameter& parameter) {
  const std::string& type = parameter.type;
  if (type == "Tensor") return "TensorRef";
  if (type == "Operand" || type == "Axis") return type;
  const bool may_be_mistaken = type == "Size" || (is_among(numbers, type) && !parameter.default_value.empty());
  return may_be_mistaken ? "Arg<" + value_type(type) + ">" : body_type(type);
}

std::string sharded_type(const Parameter& parameter) {
  if (parameter.is_tensor()) return "detail::ShardedOperand";
  return parameter.type == "Operand?" ? body_type("Scalar?") : public_type(parameter);
}

bool is_struct(const std::string& type) { return type.ends_with("Options") || type == "Tolerance"; }

Lines declared(const Parameters& parameters, std::string (*spelling)(const Parameter&)) {
  Lines items;
  for (const Parameter& parameter : parameters) items.push_back(spelling(parameter) + " " + parameter.name);
  return items;
}

Lines names_of(const Parameters& parameters) {
  Lines names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  return names;
}

}  // namespace generate
