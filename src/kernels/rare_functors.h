// The functors of special functions, and of division with a remainder.
#pragma once

#include "kernels/common_functors.h"

namespace inlay::kernels::op {

// clang-format off
struct Exp2 : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::exp2(x); } };
struct Expm1 : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::expm1(x); } };
struct Log2 : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::log2(x); } };
struct Log10 : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::log10(x); } };
struct Tan : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::tan(x); } };
struct Asin : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::asin(x); } };
struct Acos : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::acos(x); } };
struct Atan : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::atan(x); } };
struct Sinh : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::sinh(x); } };
struct Cosh : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::cosh(x); } };
struct Asinh : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::asinh(x); } };
struct Acosh : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::acosh(x); } };
struct Atanh : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::atanh(x); } };
struct Erfc : RareFunctor<1, reals> { template <class T> INLAY_HD static T apply(T x) { return std::erfc(x); } };
struct Atan2 : RareFunctor<2, reals> { template <class T> INLAY_HD static T apply(T a, T b) { return std::atan2(a, b); } };
struct Hypot : RareFunctor<2, reals> { template <class T> INLAY_HD static T apply(T a, T b) { return std::hypot(a, b); } };
struct NextAfter : RareFunctor<2, reals> { template <class T> INLAY_HD static T apply(T a, T b) { return std::nextafter(a, b); } };
// clang-format on

struct Erfinv : RareFunctor<1, reals> {
  template <class T>
  INLAY_HD static T apply(T given) {
    const double size = std::fabs(given);
    if (!(size < 1)) return size == 1 ? given * static_cast<T>(INFINITY) : static_cast<T>(NAN);
    // Winitzki's approximation has three digits, and each step of Halley's method trebles them.
    constexpr double shape = 0.147;
    const double logarithm = std::log1p(-size) + std::log1p(size);
    const double middle = 2 / (3.141592653589793 * shape) + logarithm / 2;
    const double root = std::sqrt(middle * middle - logarithm / shape);
    double y = size < 1e-3 ? size * 0.886226925452758 : std::sqrt(root - middle);
    for (int step = 0; step < (sizeof(T) == 4 ? 2 : 3); ++step) {
      const double error = size < 0.5 ? std::erf(y) - size : (1 - size) - std::erfc(y);
      y -= error / (1.1283791670955126 * std::exp(-y * y) + y * error);
    }
    return std::copysign(static_cast<T>(y), given);
  }
};

struct Lgamma : RareFunctor<1, reals> {
  template <class T>
  INLAY_HD static T apply(T x) {
#ifdef __CUDA_ARCH__
    return std::lgamma(x);
#else
    int sign = 0;  // std::lgamma leaves it in a global variable, for which threads would race
    return static_cast<T>(lgamma_r(x, &sign));
#endif
  }
};

// Of (x, n): the derivative of order n + 1 of lgamma.
struct Polygamma : RareFunctor<2, reals> {
  INLAY_HD static double power(double x, int exponent) {
    if (exponent > 8) return std::pow(x, static_cast<double>(exponent));
    double product = 1;
    for (int k = 0; k < exponent; ++k) product *= x;
    return product;
  }

  // For x > 0. The recurrence takes x to where the asymptotic series, in Bernoulli's numbers, has every digit of a T.
  template <class T>
  INLAY_HD static double of_positive(double x, int n) {
    double sum = 0;
    for (; x < (sizeof(T) == 4 ? 6 : 16) + n; x += 1) sum += power(1 / x, n + 1);
    const double inverse = 1 / x;
    const double leading = power(inverse, n);
    sum += leading * inverse / 2 + (n == 0 ? -std::log(x) : leading / n);
    const double bernoulli_over_factorial[] = {1.0 / 12,       -1.0 / 720,     1.0 / 30240,
                                               -1.0 / 1209600, 1.0 / 47900160, -691.0 / 1307674368000};
    double factor = (n + 1) * leading * inverse * inverse;
    for (int k = 0; k < 6; ++k) {
      sum += bernoulli_over_factorial[k] * factor;
      factor *= (n + 2.0 * k + 2) * (n + 2.0 * k + 3) * inverse * inverse;
    }
    for (int k = 2; k <= n; ++k) sum *= k;
    return n % 2 == 0 ? -sum : sum;
  }

  template <class T>
  INLAY_HD static T apply(T given, T order) {
    const auto n = static_cast<int>(order);
    const double x = given;
    if (!(x <= 0)) return static_cast<T>(of_positive<T>(x, n));
    const double fraction = x - std::floor(x);
    const double sign = n % 2 == 0 ? -1 : 1;
    if (x == 0 && n == 0) return -1 / given;
    if (fraction == 0) return static_cast<T>(n == 0 ? NAN : sign * INFINITY);
    const double reflected = of_positive<T>(std::ceil(x) - x, n) - of_positive<T>(1 - x, n);
    return static_cast<T>(of_positive<T>(fraction, n) + sign * reflected);
  }
};

// The remainder with the sign of the dividend. For integers a divisor of 0 gives 0, which the op refuses.
struct Fmod : RareFunctor<2, integers | reals> {
  template <class T>
  INLAY_HD static T apply(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      const bool would_trap = b == 0 || (is_negative(b) && b == static_cast<T>(-1));
      return would_trap ? T{} : static_cast<T>(a % b);
    } else if constexpr (std::is_same_v<T, float>) {
      // A double holds the product exactly, and this is many times faster than the C library.
      const double quotient = static_cast<double>(a) / b;
      if (!(std::fabs(quotient) < 0x1p28) || std::isinf(b)) return std::fmod(a, b);
      return std::copysign(static_cast<float>(a - static_cast<int32_t>(quotient) * static_cast<double>(b)), a);
    } else {
      return std::fmod(a, b);
    }
  }
};

// Whether the quotient, rounded towards zero, leaves this remainder and is above its floor.
template <class T>
INLAY_HD bool was_rounded_up(T remainder, T divisor) {
  return remainder != 0 && is_negative(remainder) != is_negative(divisor);
}

// With the sign of the divisor, as in Python.
struct Remainder : RareFunctor<2, integers | reals> {
  template <class T>
  INLAY_HD static T apply(T a, T b) {
    const T remainder = Fmod::apply(a, b);
    if (was_rounded_up(remainder, b)) return Add::apply(remainder, b);
    if constexpr (std::is_floating_point_v<T>) {
      return std::copysign(remainder, b);
    } else {
      return remainder;
    }
  }
};

struct FloorDivide : RareFunctor<2, integers | reals> {
  template <class T>
  INLAY_HD static T apply(T a, T b) {
    const T remainder = Fmod::apply(a, b);
    const T excess = was_rounded_up(remainder, b) ? 1 : 0;
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) return 0;
      const bool may_trap = is_negative(b) && b == static_cast<T>(-1);
      return may_trap ? Neg::apply(a) : static_cast<T>(a / b - excess);
    } else {
      if (b == 0) return a / b;
      // floor(a / b) would be one too many where the quotient rounds up to a whole number.
      const T quotient = std::nearbyint((a - remainder) / b) - excess;
      return quotient == 0 ? std::copysign(T{}, a / b) : quotient;
    }
  }
};

}  // namespace inlay::kernels::op
