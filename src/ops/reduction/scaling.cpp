#include "ops/reduction/scaling.h"

#include <cmath>

#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/scans/recurrence.h"
#include "tensor/proxy.h"

namespace inlay::core {
namespace {

// A product of two such numbers leaves room to add up very many.
int moderate_exponent(DType dtype) { return exponent_limit(dtype) / 3; }

// The upper and lower halves of the terms are summed apart, and divided as in long division.
Tensor mean_of_int64(const Summing& sums, const Tensor& counts, std::string_view rounding) {
  constexpr int64_t base = int64_t{1} << 32;
  const Tensor upper = sums([](const Tensor& terms) { return terms.bitwise_right_shift(32).to(int64); });
  const Tensor lower = sums([](const Tensor& terms) { return terms.to(int64) & (base - 1); });
  const Tensor rest = upper.fmod(counts) * base + lower;
  Tensor floored = upper.div(counts, "trunc") * base + rest.floor_divide(counts);
  if (rounding == "floor") return floored;
  return floored + ((floored < 0) & (rest.fmod(counts) != 0));
}

}  // namespace

bool is_known_clear(const Tensor& mask) {
  if (has_proxy(mask)) return is_known_clear(underlying(mask));
  return can_peek(mask) && !mask.any().item<bool>();
}

bool is_known_within(const Tensor& sizes, double low, double high) {
  if (has_proxy(sizes)) return is_known_within(underlying(sizes), low, high);
  if (!can_peek(sizes)) return false;
  const Unrecorded unrecorded;
  return sizes.numel() == 0 || (sizes.amin().item<double>() >= low && sizes.amax().item<double>() <= high);
}

bool is_known_moderate(const Tensor& sizes) {
  const double reach = std::ldexp(1.0, moderate_exponent(sizes.dtype()));
  return is_known_within(sizes, 1 / reach, reach);
}

Tensor largest_part(const Tensor& x, const Axes& axes) {
  const Unrecorded unrecorded;
  const Tensor sizes = is_complex(x.dtype()) ? maximum(abs(real(x)), abs(imag(x))) : abs(widened(x));
  return x.numel() == 0 ? sizes.sum(axes, true) : sizes.amax(axes, true);
}

Scaling::Scaling(const Tensor& sizes)
    : Scaling(sizes, -moderate_exponent(sizes.dtype()), moderate_exponent(sizes.dtype())) {}

Scaling::Scaling(const Tensor& sizes, int low, int high) {
  const auto is_fine = [&](const Tensor& t) { return is_known_within(t, std::ldexp(1.0, low), std::ldexp(1.0, high)); };
  if (is_fine(sizes)) return;
  const Unrecorded unrecorded;
  const Tensor ordinary = sizes.masked_fill((sizes == 0) | sizes.isinf(), 1);
  if (is_fine(ordinary)) return;
  const int limit = exponent_limit(sizes.dtype());
  const Tensor exponents = ordinary.log2().floor().clamp(-limit, limit);
  factors_ = (exponents.clamp(low, high) - exponents).exp2();
}

Tensor times_power_of_two(const Tensor& x, const Tensor& exponents) {
  const int limit = 2 * exponent_limit(float64);
  const Tensor bounded = exponents.clamp(-limit, limit);
  const Tensor half = (bounded / 2).floor();
  return x * half.exp2() * (bounded - half).exp2();
}

Tensor steadying_exponents(const Tensor& factors) {
  const Tensor so_far = factors.detach().abs().log2().nan_to_num(0, 0, 0).cumsum(-1).round();
  return so_far - previous(so_far, impl(so_far).rank() - 1, 0);
}

Tensor unless_overflowed(const Tensor& plain, const std::function<Tensor()>& careful) {
  if (is_known_clear(~plain.isfinite())) return plain;
  const Tensor again = careful();
  return where(plain.isfinite() | (plain == again), plain, again);
}

Tensor careful_mean(DType dtype, const Summing& sums, const Tensor& counts, std::string_view rounding) {
  if (dtype == int64) return mean_of_int64(sums, counts, rounding);
  if (dtype == uint64) return mean_of_int64(sums, counts, "floor").to(uint64);
  const DType carried = is_differentiable(dtype) ? promote_types(dtype, float64) : int64;
  const auto mean_of = [&](const Preparing& prepared) {
    if (!counts.defined()) return sums(prepared);
    return carried == int64 ? sums(prepared).div(counts, rounding) : sums(prepared) / counts;
  };
  const Tensor plain = mean_of([&](const Tensor& terms) { return terms.to(carried); });
  if (carried != dtype) return plain.to(dtype);
  constexpr double unit = 0x1p-64;
  return unless_overflowed(plain, [&] { return mean_of([](const Tensor& terms) { return terms * unit; }) / unit; });
}

}  // namespace inlay::core
