// Exact polynomials through given values.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace inlay::shapes {

// A variable of a polynomial, which is a formula of names.
struct Atom {
  // Where it needs parentheses: never, in a product, or beside anything.
  enum class Kind { tight, quotient, sum };

  std::string text;
  Kind kind = Kind::tight;
};

struct Polynomial {
  std::string text;
  size_t terms;
};

// Sets the atoms' values in that sample, and gives the polynomial's; or nothing, to pass the sample over.
using ReadSample = std::function<std::optional<int64_t>(size_t sample, std::vector<int64_t>& atoms)>;

// The one with whole coefficients, perhaps over a small divisor, in which no atom has a power above `degree`. It reads
// only as many samples as settle it, so the caller must check the rest.
std::optional<Polynomial> fit_polynomial(const std::vector<Atom>& atoms, int degree, size_t samples,
                                         const ReadSample& read);

}  // namespace inlay::shapes
