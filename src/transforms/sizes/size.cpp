#include "transforms/sizes/size.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>

#include "tensor/scope.h"

namespace inlay::named {

struct Size::Variable {
  Kind kind;
  std::string text;
  size_t order;
  std::optional<int64_t> least = {};  // never negative
  Size a = 0;
  Size b = 0;
};

namespace {

// a + b * c.
int64_t checked_sum(int64_t a, int64_t b, int64_t c) {
  const __int128_t sum = a + static_cast<__int128_t>(b) * c;
  if (sum > INT64_MAX || sum < -INT64_MAX) throw Unproved();
  return static_cast<int64_t>(sum);
}

int64_t divided_down(int64_t a, int64_t b) {
  const bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return was_rounded_up ? a / b - 1 : a / b;
}

constexpr auto place_of = [](const auto& variable) { return std::tie(variable->order, variable->text); };

class Parser {
 public:
  Parser(std::string_view text, const Meaning& meaning) : text_(text), meaning_(meaning) {}

  Sizes shape() {
    Sizes sizes;
    expect('[');
    if (next() != ']') sizes.push_back(sum());
    while (take(',')) sizes.push_back(sum());
    expect(']');
    if (next() != '\0') refuse("nothing more");
    return sizes;
  }

  Size sum() {
    Size total = take('-') ? 0 - product() : product();
    while (next() == '+' || next() == '-') total = text_[at_++] == '+' ? total + product() : total - product();
    return total;
  }

 private:
  Size product() {
    Size total = factor();
    while (next() == '*' || next() == '/') total = text_[at_++] == '*' ? total * factor() : total / factor();
    return total;
  }

  Size factor() {
    if (take('(')) return sum_before(')');
    if (std::isdigit(static_cast<unsigned char>(next())) != 0) {
      int64_t value = 0;
      const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
      if (error != std::errc()) refuse("a smaller number");
      at_ = end - text_.data();
      return value;
    }
    const auto is_of_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
    std::string word;
    while (at_ < text_.size() && is_of_name(text_[at_])) word += text_[at_++];
    if (word.empty()) refuse("a name or a number");
    if ((word != "min" && word != "max") || !take('(')) return meaning_(word);
    const Size a = sum_before(',');
    const Size b = sum_before(')');
    return word == "min" ? smaller(a, b) : larger(a, b);
  }

  Size sum_before(char end) {
    Size inner = sum();
    expect(end);
    return inner;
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
  const Meaning& meaning_;
  size_t at_ = 0;
};

}  // namespace

bool Size::InOrder::operator()(const Factors& a, const Factors& b) const {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, {}, place_of, place_of);
}

Size Size::name(std::string_view text, size_t order, int64_t least) {
  Size size;
  size.add({std::make_shared<Variable>(Variable{Kind::name, std::string(text), order, least})}, 1);
  return size;
}

Size Size::compound(Kind kind, const Size& a, const Size& b) {
  const auto operand = [](const Size& size) {
    const bool is_tight = size.lone_variable() != nullptr ? size.lone_variable()->kind != Kind::quotient
                                                          : size.constant().value_or(-1) >= 0;
    return is_tight ? size.text() : fmt::format("({})", size.text());
  };
  const std::string text = kind == Kind::quotient
                               ? fmt::format("{} / {}", operand(a), operand(b))
                               : fmt::format("{}({}, {})", kind == Kind::min ? "min" : "max", a.text(), b.text());
  constexpr size_t longest = 1000;
  if (text.size() > longest) throw Unproved();
  const size_t order = a.constant() ? 0 : a.terms_.begin()->first[0]->order;
  const auto variable = std::make_shared<Variable>(Variable{kind, text, order, {}, a, b});
  Size size;
  size.add({variable}, 1);
  if (size.is_never_negative()) variable->least = 0;
  return size;
}

void Size::add(const Factors& factors, int64_t coefficient) {
  int64_t& sum = terms_[factors];
  sum = checked_sum(sum, coefficient, 1);
  if (sum == 0) terms_.erase(factors);
  constexpr size_t most_terms = 256;
  if (terms_.size() > most_terms) throw Unproved();
}

Size Size::plus(const Size& other, int64_t times) const {
  Size sum = *this;
  for (const auto& [factors, coefficient] : other.terms_) sum.add(factors, checked_sum(0, coefficient, times));
  return sum;
}

std::optional<int64_t> Size::constant() const {
  if (terms_.empty()) return 0;
  const auto& [factors, coefficient] = *terms_.begin();
  return factors.empty() ? std::optional(coefficient) : std::nullopt;
}

const Size::Variable* Size::lone_variable() const {
  if (terms_.size() != 1) return nullptr;
  const auto& [factors, coefficient] = *terms_.begin();
  return factors.size() == 1 && coefficient == 1 ? factors[0].get() : nullptr;
}

bool Size::is_quotient_by_number() const {
  const Variable* lone = lone_variable();
  return lone != nullptr && lone->kind == Kind::quotient && lone->b.constant() > 0;
}

// (n - 1) / 2 + 1 becomes (n + 1) / 2, so that windows that agree have one formula.
Size Size::folded() const {
  const auto number = terms_.find({});
  if (terms_.size() != 2 || number == terms_.end()) return *this;
  const Size rest = plus(number->second, -1);
  if (!rest.is_quotient_by_number()) return *this;
  const Variable& quotient = *rest.lone_variable();
  return quotient.a.plus(quotient.b, number->second) / quotient.b;
}

// Tries the least value of each term, and then replaces the outermost quotient, minimum or maximum by its bounds.
bool Size::is_never_negative(int splits) const {
  bool has_least = true;
  int64_t least = 0;
  Factors outermost;
  for (const auto& [factors, coefficient] : terms_) {
    int64_t product = 1;
    for (const auto& variable : factors) {
      if (coefficient < 0 || !variable->least) has_least = false;
      product *= variable->least.value_or(0);
    }
    least = checked_sum(least, coefficient, product);
    const bool can_split = factors.size() == 1 && factors[0]->kind != Kind::name;
    if (can_split && (outermost.empty() || factors[0]->text.size() > outermost[0]->text.size())) outermost = factors;
  }
  if (has_least && least >= 0) return true;
  if (outermost.empty() || splits == 0) return false;

  const Variable& variable = *outermost[0];
  const int64_t coefficient = terms_.at(outermost);
  Size rest = *this;
  rest.terms_.erase(outermost);
  if (variable.kind == Kind::quotient) {
    const int64_t divisor = variable.b.constant().value_or(0);
    if (divisor < 1) return false;
    // divisor * quotient is from a - (divisor - 1) to a, and a whole number that is above -1 is not negative.
    const Size bound = coefficient > 0 ? variable.a.plus(divisor - 1, -1) : variable.a;
    return Size(divisor - 1).plus(rest, divisor).plus(bound, coefficient).is_never_negative(splits - 1);
  }
  const auto holds_with = [&](const Size& value) {
    return rest.plus(value, coefficient).is_never_negative(splits - 1);
  };
  const bool takes_the_worse = (variable.kind == Kind::min) == (coefficient > 0);
  if (takes_the_worse) return holds_with(variable.a) && holds_with(variable.b);
  return holds_with(variable.a) || holds_with(variable.b);
}

std::string Size::text() const {
  std::vector<std::pair<Factors, int64_t>> terms(terms_.begin(), terms_.end());
  std::stable_partition(terms.begin(), terms.end(), [](const auto& term) { return term.second > 0; });
  std::string text;
  for (const auto& [factors, coefficient] : terms) {
    std::vector<std::string> parts;
    if (std::abs(coefficient) != 1 || factors.empty()) parts.push_back(std::to_string(std::abs(coefficient)));
    const bool is_product = parts.size() + factors.size() > 1;
    for (const auto& variable : factors) {
      const bool needs_parentheses = is_product && variable->kind == Kind::quotient;
      parts.push_back(needs_parentheses ? fmt::format("({})", variable->text) : variable->text);
    }
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += '-';
    text += fmt::format("{}", fmt::join(parts, " * "));
  }
  return text.empty() ? "0" : text;
}

Size operator*(const Size& a, const Size& b) {
  Size product;
  for (const auto& [left, left_coefficient] : a.terms_) {
    for (const auto& [right, right_coefficient] : b.terms_) {
      Size::Factors both;
      std::ranges::merge(left, right, std::back_inserter(both), {}, place_of, place_of);
      product.add(both, checked_sum(0, left_coefficient, right_coefficient));
    }
  }
  return product;
}

Size operator/(const Size& a, const Size& b) {
  const std::optional<int64_t> divisor = b.constant();
  if (divisor == 0) throw Unproved();
  if (a.constant() && divisor) return divided_down(*a.constant(), *divisor);
  if (!divisor || *divisor < 0) return Size::compound(Size::Kind::quotient, a, b);

  int64_t common = *divisor;
  for (const auto& [factors, coefficient] : a.terms_) {
    if (!factors.empty()) common = std::gcd(common, coefficient);
  }
  Size reduced;
  for (const auto& [factors, coefficient] : a.terms_) reduced.add(factors, divided_down(coefficient, common));
  reduced = reduced.folded();
  const int64_t left = *divisor / common;
  if (left == 1) return reduced;
  if (reduced.is_quotient_by_number()) return reduced.lone_variable()->a / (reduced.lone_variable()->b * left);
  return Size::compound(Size::Kind::quotient, reduced, left);
}

Size smaller(const Size& a, const Size& b) {
  if (b.is_at_least(a)) return a;
  return a.is_at_least(b) ? b : Size::compound(Size::Kind::min, a, b);
}

Size larger(const Size& a, const Size& b) {
  if (a.is_at_least(b)) return a;
  return b.is_at_least(a) ? b : Size::compound(Size::Kind::max, a, b);
}

std::string text_of(const Sizes& sizes) {
  std::string text;
  for (const Size& size : sizes) text += (text.empty() ? "" : ", ") + size.text();
  return fmt::format("[{}]", text);
}

Size parse_size(std::string_view text, const Meaning& meaning) { return Parser(text, meaning).sum(); }

Sizes parse_shape(std::string_view text, const Meaning& meaning) {
  constexpr size_t longest = 1000;  // which bounds the recursion
  if (text.size() > longest) core::fail("a shape may have {} characters, not {}", longest, text.size());
  return Parser(text, meaning).shape();
}

}  // namespace inlay::named
