// The matrix exponential, in double precision: a Pade approximant of the matrix over a power of 2, squared as often.
// See Higham, "The scaling and squaring method for the matrix exponential revisited" (2005).
#include <array>

#include "ops/linalg/solvers.h"

namespace inlay::core {
namespace {

constexpr int pade_degree = 13;
constexpr double pade_reach = 5.37;  // the norm up to which it is right to rounding

// How often to halve each matrix. The error depends on high powers alone, whose roots can be far below the norm, and
// each needless squaring would cost a bit.
Tensor halvings_for(const Tensor& a) {
  const Unrecorded unrecorded;
  const Tensor sizes = a.abs();
  Tensor sums = sizes.sum(-2, true);
  const Tensor norm = sums.amax(-1, true);
  for (int power = 1; power < 5; ++power) sums = sums.matmul(sizes);
  const Tensor roots = maximum(sums.amax(-1, true).pow(1.0 / 5), sums.matmul(sizes).amax(-1, true).pow(1.0 / 6));
  return (norm.fmin(roots) / pade_reach).log2().ceil().clamp_min(0).nan_to_num(0, 0);
}

// The approximant, less the identity.
Tensor pade_excess(const Tensor& a) {
  std::array<double, pade_degree + 1> c = {1};
  for (int k = 1; k <= pade_degree; ++k) c[k] = c[k - 1] * (pade_degree + 1 - k) / (k * (2 * pade_degree + 1 - k));
  const Tensor a2 = a.matmul(a);
  const Tensor a4 = a2.matmul(a2);
  const Tensor a6 = a4.matmul(a2);
  // The terms of one parity, over their lowest power of a.
  const auto every_other = [&](int k) {
    const Tensor high = a6.matmul(c[k + 12] * a6 + c[k + 10] * a4 + c[k + 8] * a2);
    return high + c[k + 6] * a6 + c[k + 4] * a4 + c[k + 2] * a2 + c[k] * identity_like(a);
  };
  const Tensor even = every_other(0);
  const Tensor odd = a.matmul(every_other(1));
  return solved(even - odd, 2 * odd);
}

// The square of identity + excess, so many times over. A slow mode beside a fast one changes its element of the
// diagonal by less than the last digit of 1. So each 1 is kept apart, until its element has moved away from it.
Tensor squared_up(Tensor excess, const Tensor& times) {
  const auto fewest = times.amin().item<int>();
  const auto most = times.amax().item<int>();
  Tensor ones_apart = ones_like(excess.diagonal(0, -2, -1).real());
  for (int done = 0; done < most; ++done) {
    const Tensor joining = ones_apart * (excess.detach().diagonal(0, -2, -1).abs() > 0.5);
    excess = excess + joining.diag_embed();
    ones_apart = ones_apart - joining;
    const Tensor next = excess.matmul(excess) + excess * (ones_apart.unsqueeze(-1) + ones_apart.unsqueeze(-2));
    excess = done < fewest ? next : next.where(times > done, excess);
  }
  return excess + ones_apart.diag_embed();
}

}  // namespace

Tensor op_matrix_exp(const Tensor& given) {
  const Tensor square = checked_square(given);
  if (given.numel() == 0 || !traits_of(given).has_data) return given.clone();
  const Tensor is_sound = square.isfinite().all({-2, -1}, true);
  const Tensor a = in_double(square).where(is_sound, 0);
  const Tensor halvings = halvings_for(a);
  const Tensor power = squared_up(pade_excess(a * (-halvings).exp2()), halvings);
  if (is_known_clear(~is_sound)) return power.to(given.dtype());
  return (power + unknown_where(square.where(~is_sound, 0), ~is_sound)).to(given.dtype());
}

}  // namespace inlay::core
