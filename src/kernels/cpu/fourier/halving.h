// A real signal of even length 2m is read as m complex numbers, whose transform z gives the signal's own:
//
//   x[k] = (e + w[k] d) / 2, where e and d are z[k] plus and minus conj(z[m - k]), and w[k] = -i exp(-pi i k / m).
//
// The way back is the same sum with conj(w). FFTW has real transforms too, but without measuring it chooses scalar code
// for most of them, which takes two or three times as long on a short signal.
#pragma once

#include <cmath>
#include <cstring>
#include <numbers>
#include <vector>

#include "kernels/number.h"

namespace inlay::kernels::cpu {

template <class T>
class Halving {
 public:
  static bool suits(int64_t length) { return length % 2 == 0 && length >= 8; }

  Halving(int64_t length, bool is_inverse) : half_(length / 2), turns_(half_ / 2 + 2) {
    for (int64_t k = 0; k < std::ssize(turns_); ++k) {
      const double angle = std::numbers::pi * static_cast<double>(k) / static_cast<double>(half_);
      const double cosine = 2 * k == half_ ? 0 : std::cos(angle);
      turns_[k] = {static_cast<T>(-std::sin(angle)), static_cast<T>(is_inverse ? cosine : -cosine)};
    }
  }

  // Gives m + 1 terms.
  void to_spectrum(Complex<T>* x, const Complex<T>* z, T scale) const {
    x[0] = {(z[0].re + z[0].im) * scale, 0};
    x[half_] = {(z[0].re - z[0].im) * scale, 0};
    mix(x, z, scale / 2);
  }
  void from_spectrum(Complex<T>* z, const Complex<T>* x, T scale) const {
    z[0] = {(x[0].re + x[half_].re) * scale, (x[0].re - x[half_].re) * scale};
    mix(z, x, scale);
  }

 private:
  // Two numbers in single precision, or one in double.
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr int64_t width = 8 / sizeof(T);

  static Vector load(const Complex<T>* from) {
    Vector v;
    std::memcpy(&v, from, sizeof v);
    return v;
  }
  static Vector reversed(Vector v) {
    if constexpr (width == 2) return Vector{v[2], v[3], v[0], v[1]};
    return v;
  }
  // Each number made of the parts named: 0 for its real one, and 1 for its imaginary one.
  template <int First, int Second>
  static Vector parts(Vector v) {
    if constexpr (width == 2) {
      return Vector{v[First], v[Second], v[First + 2], v[Second + 2]};
    } else {
      return Vector{v[First], v[Second]};
    }
  }
  static Vector conjugate(Vector v) {
    if constexpr (width == 2) {
      return v * Vector{1, -1, 1, -1};
    } else {
      return v * Vector{1, -1};
    }
  }

  // It works from both ends, since a term and its mirror share e and d. They may both write the middle.
  void mix(Complex<T>* out, const Complex<T>* in, T scale) const {
    const int64_t half = half_;
    const Complex<T>* turns = turns_.data();
    for (int64_t k = 1; k <= half / 2; k += width) {
      const int64_t mirror = half - k - (width - 1);
      const Vector own = load(in + k) * scale;
      const Vector other = conjugate(reversed(load(in + mirror))) * scale;
      const Vector sum = own + other;
      const Vector difference = own - other;
      const Vector turn = load(turns + k);
      const Vector turned = parts<0, 0>(turn) * difference - conjugate(parts<1, 1>(turn) * parts<1, 0>(difference));
      const Vector front = sum + turned;
      const Vector back = conjugate(reversed(sum - turned));
      std::memcpy(out + k, &front, sizeof front);
      std::memcpy(out + mirror, &back, sizeof back);
    }
  }

  int64_t half_;
  std::vector<Complex<T>> turns_;
};

}  // namespace inlay::kernels::cpu
