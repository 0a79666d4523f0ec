// Complex arithmetic for host and device code. The functions have the branch cuts, infinities, NaNs and signed zeros of
// C's Annex G. Products and quotients do not recover an infinity from NaNs, as C's may.
#pragma once

#include <limits>

#include "kernels/number.h"

namespace inlay::kernels {

template <class T>
INLAY_HD Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class T>
INLAY_HD Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class T>
INLAY_HD Complex<T> operator-(Complex<T> a) {
  return {-a.re, -a.im};
}
template <class T>
INLAY_HD Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
// Smith's method, which does not overflow in squaring the divisor.
template <class T>
INLAY_HD Complex<T> operator/(Complex<T> a, Complex<T> b) {
  if (b.im == 0) return {a.re / b.re, a.im / b.re};
  constexpr T half_range = std::numeric_limits<T>::max() / 2;
  const T largest = std::fmax(std::fmax(std::fabs(a.re), std::fabs(a.im)), std::fmax(std::fabs(b.re), std::fabs(b.im)));
  if (largest > half_range) {  // the sums below could overflow
    a = {a.re / 2, a.im / 2};
    b = {b.re / 2, b.im / 2};
  }
  if (std::fabs(b.re) >= std::fabs(b.im)) {
    const T ratio = b.im / b.re;
    const T scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
  }
  const T ratio = b.re / b.im;
  const T scale = b.re * ratio + b.im;
  return {(a.re * ratio + a.im) / scale, (a.im * ratio - a.re) / scale};
}
template <class T>
INLAY_HD bool operator==(Complex<T> a, Complex<T> b) {
  return a.re == b.re && a.im == b.im;
}

// What the sine and the cosine of an infinity or a NaN are.
template <class T>
INLAY_HD T nan_from(T not_finite) {
  return not_finite * 0;
}

template <class T>
INLAY_HD Complex<T> exp(Complex<T> z) {
  if (z.im == 0) return {std::exp(z.re), z.im};
  if (std::isinf(z.re) && !std::isfinite(z.im)) return z.re < 0 ? Complex<T>{0, 0} : Complex<T>{z.re, nan_from(z.im)};
  const T root = std::exp(z.re / 2);  // in two halves, since the product may be finite where exp(re) is not
  return {root * std::cos(z.im) * root, root * std::sin(z.im) * root};
}

template <class T>
INLAY_HD Complex<T> log(Complex<T> z) {
  const T a = std::fabs(z.re);
  const T b = std::fabs(z.im);
  const T large = a > b ? a : b;
  const T small = a > b ? b : a;
  const T angle = std::atan2(z.im, z.re);
  if (large > T{0.5} && large < 2) return {std::log1p((large - 1) * (large + 1) + small * small) / 2, angle};
  if (large == 0 || !std::isfinite(a) || !std::isfinite(b)) return {std::log(std::hypot(a, b)), angle};
  return {std::log(large) + std::log1p((small / large) * (small / large)) / 2, angle};
}

template <class T>
INLAY_HD Complex<T> log1p(Complex<T> z) {
  if (!(std::fabs(z.re) < T{0.5} && std::fabs(z.im) < T{0.5})) return log(Complex<T>{z.re + 1, z.im});
  return {std::log1p(z.re * (2 + z.re) + z.im * z.im) / 2, std::atan2(z.im, 1 + z.re)};
}

template <class T>
INLAY_HD Complex<T> sqrt(Complex<T> z) {
  if (std::isinf(z.im)) return {std::fabs(z.im), z.im};
  if (z.re == 0 && z.im == 0) return {0, z.im};
  // Scaling keeps clear of both ends of the range.
  const bool is_large = std::fabs(z.re) > 1 || std::fabs(z.im) > 1;
  const T scale = is_large ? T{0.25} : T{4};
  const T root_of_inverse = is_large ? T{2} : T{0.5};
  const T re = std::fabs(z.re) * scale;
  const T major = std::sqrt((re + std::hypot(re, z.im * scale)) / 2) * root_of_inverse;
  const T minor = std::fabs(z.im) / (2 * major);
  return z.re >= 0 ? Complex<T>{major, std::copysign(minor, z.im)} : Complex<T>{minor, std::copysign(major, z.im)};
}

// {a * cosh(x), b * sinh(x)}, which may be finite where those functions are not. A zero factor gives zero.
template <class T>
INLAY_HD Complex<T> times_cosh_and_sinh(T a, T b, T x) {
  const T signed_b = b * std::copysign(T{1}, x);
  if (!(std::fabs(x) > 40)) return {a == 0 ? a : a * std::cosh(x), b == 0 ? signed_b : b * std::sinh(x)};
  const T root = std::exp(std::fabs(x) / 2);
  return {a == 0 ? a : a * root / 2 * root, b == 0 ? signed_b : signed_b * root / 2 * root};
}

template <class T>
INLAY_HD Complex<T> sin(Complex<T> z) {
  if (!std::isfinite(z.re)) return {nan_from(z.re), z.im == 0 || std::isinf(z.im) ? z.im : nan_from(z.re)};
  return times_cosh_and_sinh(std::sin(z.re), std::cos(z.re), z.im);
}

template <class T>
INLAY_HD Complex<T> cos(Complex<T> z) {
  if (!std::isfinite(z.re))
    return {std::isinf(z.im) ? std::fabs(z.im) : nan_from(z.re), z.im == 0 ? z.im : nan_from(z.re)};
  return times_cosh_and_sinh(std::cos(z.re), -std::sin(z.re), z.im);
}

template <class T>
INLAY_HD Complex<T> tanh(Complex<T> z) {
  // The Array API gives this zero the sign of the imaginary part, and C that of the sine of twice that.
  if (std::isinf(z.re)) return {std::copysign(T{1}, z.re), std::copysign(T{0}, z.im)};
  if (z.im == 0) return {std::tanh(z.re), z.im};
  if (!std::isfinite(z.im)) return {z.re == 0 ? z.re : nan_from(z.im), nan_from(z.im)};
  const T sine = std::sin(z.im);
  const T cosine = std::cos(z.im);
  if (std::fabs(z.re) > 20) return {std::copysign(T{1}, z.re), 4 * sine * cosine * std::exp(-2 * std::fabs(z.re))};
  const T sinh = std::sinh(z.re);
  const T scale = sinh * sinh + cosine * cosine;
  return {sinh * std::cosh(z.re) / scale, sine * cosine / scale};
}

template <class T>
INLAY_HD Complex<T> pow(Complex<T> base, Complex<T> exponent) {
  if (exponent.im == 0 && std::fabs(exponent.re) <= 64 && exponent.re == std::floor(exponent.re)) {
    Complex<T> power{1, 0};
    // A large base is inverted first, since its positive power may overflow where the negative one fits.
    const bool inverts_base = exponent.re < 0 && (std::fabs(base.re) > 1 || std::fabs(base.im) > 1);
    if (inverts_base) base = power / base;
    for (int n = static_cast<int>(std::fabs(exponent.re)); n > 0; n /= 2) {
      if (n % 2 == 1) power = power * base;
      base = base * base;
    }
    return exponent.re < 0 && !inverts_base ? Complex<T>{1, 0} / power : power;
  }
  if (base.re == 0 && base.im == 0 && exponent.re > 0) return {0, 0};
  return exp(exponent * log(base));
}

}  // namespace inlay::kernels
