// The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987).
#include "ops/elementwise/complex_forms.h"

#include <numbers>

#include "ops/declarations.h"

namespace inlay::core::complex {
namespace {

constexpr double right_angle = std::numbers::pi / 2;

// These three keep the sign of a zero, which says on which side of a cut a number lies.
Tensor times_i(const Tensor& z) { return make_complex(-z.imag(), z.real()); }
Tensor over_i(const Tensor& z) { return make_complex(z.imag(), -z.real()); }
Tensor one_plus(const Tensor& z) { return z - -1; }

Tensor scaled(const Tensor& z, double factor) { return make_complex(z.real() * factor, z.imag() * factor); }

// What asin, acos and acosh are made of. Far out, acosh(z) is log(2z) to the last digit, which never overflows and has
// the right limits at infinity.
struct InverseParts {
  static constexpr double far = 0x1p30;

  explicit InverseParts(const Tensor& z)
      : below((z - 1).sqrt()), above(one_plus(z).sqrt()), is_far((z.real().abs() > far) | (z.imag().abs() > far)) {
    size = (z.log().real() + std::numbers::ln2).where(is_far, (below.conj() * above).real().asinh());
  }

  Tensor below;
  Tensor above;
  Tensor is_far;
  Tensor size;  // the real part of acosh(z)
};

}  // namespace

Tensor round(const Tensor& z) { return make_complex(z.real().round(), z.imag().round()); }

Tensor exp2(const Tensor& z) {
  const Tensor size = z.real().exp2();
  const Tensor turn = z.imag() * std::numbers::ln2;
  return make_complex(size * turn.cos(), turn.where(turn == 0, size * turn.sin()));
}

Tensor expm1(const Tensor& z) {
  const Tensor x = z.real();
  const Tensor y = z.imag();
  const Tensor power = z.exp();
  const Tensor near = x.expm1() * y.cos() - 2 * (y / 2).sin().square();
  const Tensor cancels = (x.abs() < 1) & (z != 0);
  return make_complex(near.where(cancels, power.real() - 1), power.imag());
}

Tensor log2(const Tensor& z) { return scaled(z.log(), std::numbers::log2e); }
Tensor log10(const Tensor& z) { return scaled(z.log(), std::numbers::log10e); }
Tensor tan(const Tensor& z) { return over_i(times_i(z).tanh()); }
Tensor sinh(const Tensor& z) { return over_i(times_i(z).sin()); }
Tensor cosh(const Tensor& z) { return times_i(z).cos(); }
Tensor atan(const Tensor& z) { return over_i(atanh(times_i(z))); }
Tensor asinh(const Tensor& z) { return over_i(asin(times_i(z))); }

// The real part is half the logarithm of |1 + z| / |1 - z|, which cancels unless z is near 1 or -1.
Tensor atanh(const Tensor& z) {
  const Tensor x = z.real().abs();
  const Tensor y = z.imag();
  const Tensor to_one = hypot(1 - x, y);
  const Tensor near_one = (hypot(1 + x, y).log() - to_one.log()) / 2;
  const Tensor elsewhere = (4 * (x / to_one) / to_one).log1p() / 4;
  const Tensor size = near_one.where(to_one < 0.5, elsewhere).masked_fill(z.isinf() | (x == 0), 0);
  const Tensor turn = ((atan2(y, 1 + x) + atan2(y, 1 - x)) / 2).masked_fill(y.isinf(), right_angle);
  return make_complex(size.copysign(z.real()), turn.copysign(y));
}

Tensor asin(const Tensor& z) {
  const Tensor x = z.real();
  const auto [below, above, is_far, size] = InverseParts(z);
  const Tensor adjacent = z.imag().where(is_far, (below * above).imag()).abs();
  return make_complex(x.where(x == 0, atan2(x, adjacent)), size.copysign(z.imag()));
}

Tensor acos(const Tensor& z) {
  const Tensor turned = acosh(z);
  return make_complex(turned.imag().abs(), turned.real().copysign(-z.imag()));
}

Tensor acosh(const Tensor& z) {
  const auto [below, above, is_far, size] = InverseParts(z);
  const Tensor turn = z.angle().where(is_far, 2 * atan2(below.imag(), above.real()));
  return make_complex(size, turn.masked_fill(z.real() == 0, right_angle).copysign(z.imag()));
}

}  // namespace inlay::core::complex
