// C++ numbers as ops take them.
#pragma once

#include <initializer_list>
#include <vector>

#include "inlay/dtype.h"

#pragma GCC visibility push(default)
namespace inlay {

/// Any C++ number, std::complex included, kept exactly until it is stored.
class Scalar {
 public:
  template <detail::Number T>
  constexpr Scalar(T number) {
    if constexpr (detail::ComplexNumber<T>) {
      dtype_ = complex128;
      real_ = static_cast<double>(number.real());
      imag_ = static_cast<double>(number.imag());
    } else if constexpr (std::is_floating_point_v<T>) {
      dtype_ = float64;
      real_ = static_cast<double>(number);
    } else {
      dtype_ = std::is_same_v<T, bool> ? bool_ : int64;
      integer_ = static_cast<int64_t>(number);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number here
      real_ = static_cast<double>(number);
    }
  }

  /// bool, int64, float64 or complex128: the kind of number that was given.
  constexpr DType dtype() const { return dtype_; }
  constexpr double real() const { return real_; }
  constexpr double imag() const { return imag_; }
  /// Whether this is a bool or an integer that int64_t holds, so that integer() is its value.
  constexpr bool fits_int64() const {
    const bool has_wrapped = (integer_ < 0) != (real_ < 0);
    return (dtype_ == bool_ || dtype_ == int64) && !has_wrapped;
  }
  /// Of a bool or an integer. One that does not fit is a uint64_t, and these are its bits.
  constexpr int64_t integer() const { return integer_; }

 private:
  DType dtype_ = bool_;
  int64_t integer_ = 0;
  double real_ = 0, imag_ = 0;
};

/// A number, or numbers in nested braces.
class Literal {
 public:
  template <detail::Number T>
  Literal(T number) : number_(number) {}
  template <detail::NamedInteger T>
  Literal(T number) : number_(static_cast<int64_t>(number)) {}
  Literal(std::initializer_list<Literal> items) : is_list_(true), items_(items) {}

  bool is_list() const { return is_list_; }
  const Scalar& number() const { return number_; }
  const std::vector<Literal>& items() const { return items_; }

 private:
  bool is_list_ = false;
  Scalar number_ = false;
  std::vector<Literal> items_;
};

}  // namespace inlay
#pragma GCC visibility pop
