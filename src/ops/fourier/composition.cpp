#include "ops/fourier/composition.h"

#include <bit>
#include <numbers>

#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/fourier/arguments.h"

namespace inlay::core {
namespace {

// A transform of up to this length is one product.
constexpr int64_t longest_direct = 32;

// exp(-2 pi i steps / period). The remainder is taken of integers, so that a long transform loses no digits.
Tensor roots_of_unity(const Tensor& steps, int64_t period) {
  const Tensor angles = (steps % period).to(float64) * (-2 * std::numbers::pi / static_cast<double>(period));
  Tensor roots = allocate(steps.shape(), complex128, steps.device());
  roots.real().copy_(angles.cos());
  roots.imag().copy_(angles.sin());
  return roots;
}

Tensor table_of_roots(int64_t rows, int64_t columns, int64_t period, const Tensor& like) {
  return roots_of_unity(counting(rows, like).unsqueeze(1) * counting(columns, like), period);
}

Tensor transformed_rows(const Tensor& x);

// Cooley and Tukey's step: each row is a matrix, with short transforms down its columns and the rest along its rows.
Tensor by_factor(const Tensor& x, int64_t factor) {
  const int64_t length = x.size(1);
  const int64_t rest = length / factor;
  const Tensor mixed = table_of_roots(factor, factor, factor, x).matmul(x.reshape({-1, factor, rest}));
  const Tensor turned = mixed * table_of_roots(factor, rest, length, x);
  return transformed_rows(turned.reshape({-1, rest})).reshape({-1, factor, rest}).transpose().reshape({-1, length});
}

// Bluestein's: since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution, which can be padded to a power of 2.
Tensor by_chirp(const Tensor& x) {
  const int64_t length = x.size(1);
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  const Tensor chirp = roots_of_unity(counting(length, x).square(), 2 * length);
  const Tensor backwards = chirp.narrow(0, 1, length - 1).flip(0);
  const Tensor filter = cat({with_length(chirp, 0, padded - length + 1), backwards}).conj().unsqueeze(0);
  const Tensor product = transformed_rows(with_length(x * chirp, 1, padded)) * transformed_rows(filter);
  return transformed_rows(product.conj()).narrow(1, 0, length).conj() * (chirp / padded);
}

Tensor transformed_rows(const Tensor& x) {
  const int64_t length = x.size(1);
  if (length == 1) return x.clone();
  if (length <= longest_direct) return x.matmul(table_of_roots(length, length, length, x));
  for (int64_t factor = longest_direct; factor > 1; --factor) {
    if (length % factor == 0) return by_factor(x, factor);
  }
  return by_chirp(x);
}

}  // namespace

Tensor composed_transform(const Tensor& x, bool is_inverse) {
  const Tensor rows = x.reshape({-1, x.size(-1)});
  return (is_inverse ? transformed_rows(rows.conj()).conj() : transformed_rows(rows)).reshape(x.shape());
}

}  // namespace inlay::core
