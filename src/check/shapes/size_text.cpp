#include "check/shapes/size_text.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "tensor/scope.h"

namespace inlay::shapes {
namespace {

using Value = std::optional<int64_t>;

Value combine(char operation, Value a, Value b) {
  if (!a || !b) return {};
  int64_t result = 0;
  bool overflows = false;
  switch (operation) {
    case '+': overflows = __builtin_add_overflow(*a, *b, &result); break;
    case '-': overflows = __builtin_sub_overflow(*a, *b, &result); break;
    case '*': overflows = __builtin_mul_overflow(*a, *b, &result); break;
    default: return *b != 0 && *a != INT64_MIN ? Value(divide_down(*a, *b)) : Value();
  }
  return overflows ? Value() : result;
}

// Works a formula out as it reads it.
class Evaluator {
 public:
  Evaluator(std::string_view text, const ValueOfName& value_of) : text_(text), value_of_(value_of) {}

  std::vector<Value> shape() {
    std::vector<Value> sizes;
    expect('[');
    if (take(']')) return sizes;
    do {
      sizes.push_back(sum());
    } while (take(','));
    expect(']');
    return sizes;
  }

  Value sum() {
    if (++depth_ > deepest) refuse("fewer parentheses");
    Value total = take('-') ? combine('-', 0, product()) : product();
    while (next() == '+' || next() == '-') {
      const char operation = text_[at_++];
      total = combine(operation, total, product());
    }
    --depth_;
    return total;
  }

  void expect_end() {
    next();
    if (at_ < text_.size()) refuse("nothing more");
  }

 private:
  static constexpr int deepest = 64;

  Value product() {
    Value total = factor();
    while (next() == '*' || next() == '/') {
      const char operation = text_[at_++];
      total = combine(operation, total, factor());
    }
    return total;
  }

  Value factor() {
    if (take('(')) {
      const Value inner = sum();
      expect(')');
      return inner;
    }
    if (std::isdigit(static_cast<unsigned char>(next())) != 0) return number();
    const std::string_view word = name();
    if ((word != "min" && word != "max") || !take('(')) return value_of_(word);
    const Value a = sum();
    expect(',');
    const Value b = sum();
    expect(')');
    if (!a || !b) return {};
    return word == "min" ? std::min(*a, *b) : std::max(*a, *b);
  }

  int64_t number() {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc()) refuse("a smaller number");
    at_ = end - text_.data();
    return value;
  }

  std::string_view name() {
    const auto is_of_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
    const size_t start = at_;
    while (at_ < text_.size() && is_of_name(text_[at_])) ++at_;
    if (at_ == start) refuse("a name or a number");
    return text_.substr(start, at_ - start);
  }

  // The next character that is not a space, or 0 at the end.
  char next() {
    while (at_ < text_.size() && text_[at_] == ' ') ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }
  bool take(char wanted) {
    if (next() != wanted) return false;
    ++at_;
    return true;
  }
  void expect(char wanted) {
    if (!take(wanted)) refuse(fmt::format("'{}'", wanted));
  }
  [[noreturn]] void refuse(std::string_view wanted) const {
    core::fail(R"(in "{}", expected {} at character {}; write a shape as "[batch, 2 * width, 3]")", text_, wanted,
               at_ + 1);
  }

  std::string_view text_;
  const ValueOfName& value_of_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

std::optional<int64_t> evaluate(std::string_view formula, const ValueOfName& value_of) {
  Evaluator evaluator(formula, value_of);
  const Value value = evaluator.sum();
  evaluator.expect_end();
  return value;
}

std::vector<std::optional<int64_t>> evaluate_shape(std::string_view shape, const ValueOfName& value_of) {
  Evaluator evaluator(shape, value_of);
  std::vector<Value> sizes = evaluator.shape();
  evaluator.expect_end();
  return sizes;
}

}  // namespace inlay::shapes
