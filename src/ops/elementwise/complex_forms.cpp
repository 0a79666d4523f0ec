// The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987).
#include "ops/elementwise/complex_forms.h"

#include <numbers>

#include "tensor/dtypes.h"
#include "tensor/impl.h"

namespace inlay::core::complex {
namespace {

Tensor from_parts(const Tensor& real, const Tensor& imag) {
  Tensor z = allocate(real.shape(), promote_types(real.dtype(), complex64), real.device());
  z.real().copy_(real);
  z.imag().copy_(imag);
  return z;
}

// These four keep the sign of a zero, which says on which side of a cut a number lies.
Tensor times_i(const Tensor& z) { return from_parts(-z.imag(), z.real()); }
Tensor over_i(const Tensor& z) { return from_parts(z.imag(), -z.real()); }
Tensor one_plus(const Tensor& z) { return z - -1; }
Tensor one_minus(const Tensor& z) { return one_plus(-z); }

Tensor scaled(const Tensor& z, double factor) { return from_parts(z.real() * factor, z.imag() * factor); }

}  // namespace

Tensor exp2(const Tensor& z) {
  const Tensor size = z.real().exp2();
  const Tensor angle = z.imag() * std::numbers::ln2;
  return from_parts(size * angle.cos(), angle.where(angle == 0, size * angle.sin()));
}

Tensor expm1(const Tensor& z) {
  const Tensor angle = z.imag();
  const Tensor real = z.real().expm1() * angle.cos() - 2 * (angle / 2).sin().square();
  return from_parts(real, angle.where(angle == 0, z.real().exp() * angle.sin()));
}

Tensor log2(const Tensor& z) { return scaled(z.log(), std::numbers::log2e); }
Tensor log10(const Tensor& z) { return scaled(z.log(), std::numbers::log10e); }
Tensor tan(const Tensor& z) { return over_i(times_i(z).tanh()); }
Tensor sinh(const Tensor& z) { return over_i(times_i(z).sin()); }
Tensor cosh(const Tensor& z) { return times_i(z).cos(); }
Tensor atan(const Tensor& z) { return over_i(atanh(times_i(z))); }
Tensor asinh(const Tensor& z) { return over_i(asin(times_i(z))); }
Tensor atanh(const Tensor& z) { return scaled(z.log1p() - (-z).log1p(), 0.5); }

Tensor asin(const Tensor& z) {
  const Tensor left = one_minus(z).sqrt();
  const Tensor right = one_plus(z).sqrt();
  return from_parts(z.real().atan2((left * right).real()), (left.conj() * right).imag().asinh());
}

Tensor acos(const Tensor& z) {
  const Tensor left = one_minus(z).sqrt();
  const Tensor right = one_plus(z).sqrt();
  return from_parts(2 * left.real().atan2(right.real()), (right.conj() * left).imag().asinh());
}

Tensor acosh(const Tensor& z) {
  const Tensor left = (z - 1).sqrt();
  const Tensor right = one_plus(z).sqrt();
  return from_parts((left.conj() * right).real().asinh(), 2 * left.imag().atan2(right.real()));
}

}  // namespace inlay::core::complex
