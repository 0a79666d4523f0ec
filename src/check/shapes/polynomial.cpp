// The equations are solved modulo a large prime, where nothing rounds or overflows.
#include "check/shapes/polynomial.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace inlay::shapes {
namespace {

constexpr int64_t prime = (int64_t{1} << 61) - 1;
constexpr size_t most_monomials = 128;
constexpr int64_t largest_coefficient = int64_t{1} << 48;

int64_t residue(int64_t n) { return (n % prime + prime) % prime; }
int64_t times(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<__int128_t>(a) * b % prime); }
int64_t nearest_to_zero(int64_t n) { return n > prime / 2 ? n - prime : n; }

// By Fermat's little theorem.
int64_t inverse(int64_t n) {
  int64_t result = 1;
  for (int64_t exponent = prime - 2; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = times(result, n);
    n = times(n, n);
  }
  return result;
}

// The atoms that are multiplied, by number, with repeats for powers.
using Monomial = std::vector<size_t>;

// The shortest first. Empty if there are too many.
std::vector<Monomial> monomials_of(size_t atoms, int degree) {
  std::vector<Monomial> all = {{}};
  for (size_t atom = 0; atom < atoms; ++atom) {
    const size_t before = all.size();
    if (before * (degree + 1) > most_monomials) return {};
    for (size_t i = 0; i < before * degree; ++i) {
      Monomial longer = all[i];
      longer.push_back(atom);
      all.push_back(std::move(longer));
    }
  }
  std::ranges::stable_sort(all, {}, &Monomial::size);
  return all;
}

// Linear equations in echelon form. Each is its coefficients, and then its right side.
class Equations {
 public:
  explicit Equations(size_t unknowns) : by_pivot_(unknowns) {}

  bool is_settled() const { return rank_ == by_pivot_.size(); }

  // False if it contradicts the others.
  bool add(std::vector<int64_t> equation) {
    for (size_t pivot = 0; pivot < by_pivot_.size(); ++pivot) {
      const int64_t factor = equation[pivot];
      if (factor == 0) continue;
      if (by_pivot_[pivot].empty()) {
        const int64_t scale = inverse(factor);
        for (int64_t& number : equation) number = times(number, scale);
        by_pivot_[pivot] = std::move(equation);
        ++rank_;
        return true;
      }
      for (size_t i = pivot; i < equation.size(); ++i)
        equation[i] = residue(equation[i] - times(factor, by_pivot_[pivot][i]));
    }
    return equation.back() == 0;
  }

  // An unknown that nothing settles is 0.
  std::vector<int64_t> solution() const {
    std::vector<int64_t> values(by_pivot_.size());
    for (size_t pivot = values.size(); pivot-- > 0;) {
      const std::vector<int64_t>& equation = by_pivot_[pivot];
      if (equation.empty()) continue;
      values[pivot] = equation.back();
      for (size_t i = pivot + 1; i < values.size(); ++i)
        values[pivot] = residue(values[pivot] - times(equation[i], values[i]));
    }
    return values;
  }

 private:
  std::vector<std::vector<int64_t>> by_pivot_;
  size_t rank_ = 0;
};

struct Term {
  int64_t coefficient;
  Monomial monomial;
};

// Without its sign.
std::string text_of(const Term& term, const std::vector<Atom>& atoms, bool stands_alone) {
  const int64_t magnitude = std::abs(term.coefficient);
  std::vector<std::string> factors;
  if (magnitude != 1 || term.monomial.empty()) factors.push_back(std::to_string(magnitude));
  const bool is_product = factors.size() + term.monomial.size() > 1;
  for (const size_t number : term.monomial) {
    const Atom& atom = atoms[number];
    const bool is_exposed_sum = atom.kind == Atom::Kind::sum && !stands_alone;
    const bool needs_parentheses = is_exposed_sum || (is_product && atom.kind != Atom::Kind::tight);
    factors.push_back(needs_parentheses ? fmt::format("({})", atom.text) : atom.text);
  }
  return fmt::format("{}", fmt::join(factors, " * "));
}

Polynomial written(std::vector<Term> terms, const std::vector<Atom>& atoms, int64_t divisor) {
  const auto order = [](const Term& term) { return std::pair(term.coefficient < 0, -std::ssize(term.monomial)); };
  std::ranges::stable_sort(terms, {}, order);
  std::string text;
  for (const Term& term : terms) {
    const bool is_negative = term.coefficient < 0;
    if (!text.empty()) text += is_negative ? " - " : " + ";
    if (text.empty() && is_negative) text += '-';
    text += text_of(term, atoms, terms.size() == 1 && !is_negative);
  }
  if (terms.empty()) text += '0';
  return {divisor == 1 ? text : fmt::format("({}) / {}", text, divisor), terms.size()};
}

}  // namespace

std::optional<Polynomial> fit_polynomial(const std::vector<Atom>& atoms, int degree, size_t samples,
                                         const ReadSample& read) {
  const std::vector<Monomial> monomials = monomials_of(atoms.size(), degree);
  if (monomials.empty()) return {};
  Equations equations(monomials.size());
  std::vector<int64_t> values(atoms.size());
  for (size_t sample = 0; sample < samples && !equations.is_settled(); ++sample) {
    const std::optional<int64_t> wanted = read(sample, values);
    if (!wanted) continue;
    std::vector<int64_t> equation(monomials.size(), 1);
    for (size_t i = 0; i < monomials.size(); ++i) {
      for (const size_t atom : monomials[i]) equation[i] = times(equation[i], residue(values[atom]));
    }
    equation.push_back(residue(*wanted));
    if (!equations.add(std::move(equation))) return {};
  }

  const std::vector<int64_t> solution = equations.solution();
  for (const int64_t divisor : {1, 2, 6}) {
    std::vector<Term> terms;
    for (size_t i = 0; i < solution.size(); ++i) {
      if (solution[i] != 0) terms.push_back({nearest_to_zero(times(solution[i], divisor)), monomials[i]});
    }
    const auto is_whole = [](const Term& term) { return std::abs(term.coefficient) < largest_coefficient; };
    if (std::ranges::all_of(terms, is_whole)) return written(std::move(terms), atoms, divisor);
  }
  return {};
}

}  // namespace inlay::shapes
