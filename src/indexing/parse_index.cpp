// Indices that are written as text or in braces.
#include <charconv>

#include "inlay/creation.h"
#include "inlay/index.h"
#include "tensor/scope.h"

namespace inlay {

using namespace core;

namespace {

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return "";
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

[[noreturn]] void fail_to_parse(std::string_view text) {
  constexpr size_t longest = 60;
  const bool has_comma = text.find(',') != std::string_view::npos;
  fail<IndexError>(R"("{}{}" is not an index; {})", text.substr(0, longest), text.size() > longest ? "..." : "",
                   has_comma ? R"(give each axis a string of its own, as in t[{"1:", "::2"}])"
                             : R"(write an integer, "start:stop:step", "..." or "None")");
}

Bound parse_bound(std::string_view part, std::string_view whole) {
  part = trimmed(part);
  if (part.empty() || part == "None") return None;
  if (part.starts_with('+') && !part.starts_with("+-")) part.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(part.begin(), part.end(), value);
  if (error == std::errc::invalid_argument || end != part.end()) fail_to_parse(whole);
  if (error == std::errc()) return value;
  return part.starts_with('-') ? INT64_MIN : INT64_MAX;  // beyond 64 bits is simply past the end, as in Python
}

Index parse(std::string_view text, Caller caller) {
  const Scope scope("subscript", caller, untraced);
  if (trimmed(text) == "...") return Ellipsis;
  if (trimmed(text) == "None") return None;
  Bound bounds[3];
  size_t count = 0;
  for (size_t start = 0; start <= text.size(); ++count) {
    if (count == std::size(bounds)) fail_to_parse(text);
    const size_t colon = std::min(text.find(':', start), text.size());
    bounds[count] = parse_bound(text.substr(start, colon - start), text);
    start = colon + 1;
  }
  if (count > 1) return Slice(bounds[0], bounds[1], bounds[2]);
  const std::optional<int64_t> position = bounds[0].value;
  if (!position) fail_to_parse(text);
  return *position;
}

Tensor from_braces(std::initializer_list<Literal> list, Caller caller) {
  const Scope scope("subscript", caller, untraced);
  const Tensor index = tensor(Literal(list));
  return index.numel() == 0 ? index.to(int64) : index;
}

}  // namespace

Tensor Index::from_vector(const std::vector<Scalar>& list, DType dtype, Caller caller) {
  const Scope scope("subscript", caller, untraced);
  return detail::tensor_from(list, dtype, {}, caller);
}

Index::Index(std::string_view text, Caller caller) : Index(parse(text, caller)) {}
Index::Index(std::initializer_list<Literal> list, Caller caller) : Index(from_braces(list, caller)) {}

}  // namespace inlay
