// A size as a formula of names: a polynomial whose variables are names, quotients, minima and maxima.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace inlay::named {

// Thrown where there is no formula: no rule applies, a number overflows, or the formula grows too long.
struct Unproved {};

// Equal formulas have equal values. Unequal ones may too.
class Size {
 public:
  Size(int64_t constant = 0) { add({}, constant); }
  // It stands for `least` or more. Names are written in their `order`.
  static Size name(std::string_view text, size_t order, int64_t least);

  std::optional<int64_t> constant() const;
  // False unless that is proved for every value of the names.
  bool is_at_least(const Size& other) const { return plus(other, -1).is_never_negative(); }
  std::string text() const;

  bool operator==(const Size& other) const { return plus(other, -1).terms_.empty(); }
  friend Size operator+(const Size& a, const Size& b) { return a.plus(b, 1).folded(); }
  friend Size operator-(const Size& a, const Size& b) { return a.plus(b, -1).folded(); }
  friend Size operator*(const Size& a, const Size& b);
  // It rounds down.
  friend Size operator/(const Size& a, const Size& b);
  friend Size smaller(const Size& a, const Size& b);
  friend Size larger(const Size& a, const Size& b);

 private:
  enum class Kind { name, quotient, min, max };
  struct Variable;
  using Factors = std::vector<std::shared_ptr<const Variable>>;
  struct InOrder {
    bool operator()(const Factors& a, const Factors& b) const;
  };

  static Size compound(Kind kind, const Size& a, const Size& b);
  void add(const Factors& factors, int64_t coefficient);
  Size plus(const Size& other, int64_t times) const;
  const Variable* lone_variable() const;
  bool is_quotient_by_number() const;
  Size folded() const;
  bool is_never_negative(int splits = 6) const;

  std::map<Factors, int64_t, InOrder> terms_;  // no coefficient is 0
};
using Sizes = std::vector<Size>;

std::string text_of(const Sizes& sizes);

// Reads names, integers, + - * /, parentheses, min(a, b) and max(a, b). Given numbers for the names, it evaluates.
using Meaning = std::function<Size(const std::string& name)>;
Size parse_size(std::string_view text, const Meaning& meaning);
// The same for "[a, b + 1]".
Sizes parse_shape(std::string_view text, const Meaning& meaning);

}  // namespace inlay::named
