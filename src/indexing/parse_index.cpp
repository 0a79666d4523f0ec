// Indices that are written as text or in braces.
#include <charconv>

#include "inlay/creation.h"
#include "inlay/index.h"
#include "tensor/scope.h"

namespace inlay {

using namespace core;

namespace {

[[noreturn]] void fail_to_parse(std::string_view text, Caller caller) {
  const Scope scope("subscript", caller, untraced);
  constexpr size_t longest = 60;
  const bool has_comma = text.find(',') != std::string_view::npos;
  fail<IndexError>(R"("{}{}" is not an index; {})", text.substr(0, longest), text.size() > longest ? "..." : "",
                   has_comma ? R"(give each axis a string of its own, as in t[{"1:", "::2"}])"
                             : R"(write an integer, "start:stop:step", "..." or "None")");
}

// Takes words from the front of a text, and the blanks around them.
class IndexText {
 public:
  explicit IndexText(std::string_view text) : rest_(text) { skip(0); }

  bool is_at_end() const { return rest_.empty(); }
  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    skip(word.size());
    return true;
  }
  // It takes nothing if there is no number.
  Bound take_number() {
    const char* start = rest_.starts_with('+') && !rest_.starts_with("+-") ? rest_.begin() + 1 : rest_.begin();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(start, rest_.end(), value);
    if (error == std::errc::invalid_argument) return None;
    // Beyond 64 bits is simply past the end, as in Python.
    if (error != std::errc()) value = *start == '-' ? INT64_MIN : INT64_MAX;
    skip(end - rest_.begin());
    return value;
  }
  Bound take_bound() { return is_at_end() || rest_[0] == ':' || take("None") ? Bound() : take_number(); }

 private:
  void skip(size_t length) {
    rest_.remove_prefix(length);
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t')) rest_.remove_prefix(1);
  }

  std::string_view rest_;
};

bool is_only(IndexText text, std::string_view word) { return text.take(word) && text.is_at_end(); }

Index parse(std::string_view text, Caller caller) {
  const IndexText whole(text);
  IndexText rest = whole;
  const Bound start = rest.take_bound();
  if (rest.take(":")) {
    const Bound stop = rest.take_bound();
    const Bound step = rest.take(":") ? rest.take_bound() : Bound();
    if (rest.is_at_end()) return Slice(start, stop, step);
  } else if (start.value && rest.is_at_end()) {
    return *start.value;
  }
  if (is_only(whole, "...")) return Ellipsis;
  if (is_only(whole, "None")) return None;
  fail_to_parse(text, caller);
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
