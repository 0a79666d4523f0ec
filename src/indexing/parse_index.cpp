// Indices that are written as text or in braces.
#include <charconv>

#include "inlay/creation.h"
#include "inlay/index.h"
#include "tensor/impl.h"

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
  // It leaves the bound alone unless there is a number.
  void take_bound(Bound& bound) {
    if (is_at_end() || rest_[0] == ':' || take("None")) return;
    const char* start = rest_[0] == '+' && !rest_.starts_with("+-") ? rest_.begin() + 1 : rest_.begin();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(start, rest_.end(), value);
    if (error == std::errc::invalid_argument) return;
    // Beyond 64 bits is simply past the end, as in Python.
    if (error != std::errc()) value = *start == '-' ? INT64_MIN : INT64_MAX;
    bound.value = value;
    skip(end - rest_.begin());
  }

 private:
  void skip(size_t length) {
    rest_.remove_prefix(length);
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t')) rest_.remove_prefix(1);
  }

  std::string_view rest_;
};

bool is_only(std::string_view text, std::string_view word) {
  IndexText rest(text);
  return rest.take(word) && rest.is_at_end();
}

// Fills in the slice, whose start also serves for an integer.
Handle::IndexKind parse(std::string_view text, Slice& slice, Caller caller) {
  using Kind = Handle::IndexKind;
  IndexText rest(text);
  rest.take_bound(slice.start);
  if (rest.take(":")) {
    rest.take_bound(slice.stop);
    if (rest.take(":")) rest.take_bound(slice.step);
    if (rest.is_at_end()) return Kind::slice;
  } else if (slice.start.value && rest.is_at_end()) {
    return Kind::integer;
  }
  if (is_only(text, "...")) return Kind::ellipsis;
  if (is_only(text, "None")) return Kind::new_axis;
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

Index::Index(std::string_view text, Caller caller) : Index(None) { kind_ = parse(text, slice_, caller); }
Index::Index(std::initializer_list<Literal> list, Caller caller) : Index(from_braces(list, caller)) {}

}  // namespace inlay
