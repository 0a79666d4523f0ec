#include "ops/linalg/lu.h"

#include "inlay/creation.h"
#include "ops/for_proxies.h"

namespace inlay::core {
namespace {

// Elimination needs room for elements to grow, and for the ratio of any two rows. A row is shrunk no more than it must
// be, which could lose its small elements.
Scaling scaling_of_rows(const Tensor& a) {
  Tensor sizes = largest_part(a, -1);
  // OpenBLAS may turn a NaN, or a ratio of infinities, into 0. So its whole row becomes NaN. An infinity on the
  // diagonal is only a limit.
  if (!is_known_clear(sizes.isinf())) {
    const Tensor is_off_diagonal = ~eye(a.size(-1), {bool_, a.device()});
    sizes = sizes.masked_fill((a.isinf() & is_off_diagonal).any(-1, true), NAN);
  }
  const int limit = exponent_limit(a.dtype());
  return {sizes, -limit / 8, limit * 3 / 4};
}

}  // namespace

Lu::Lu(const Tensor& a)
    : rows_(scaling_of_rows(a)), factors_(rows_.applied(a.detach())), exchanges_(list_for(a, a.size(-1), int32)) {
  if (!factors_.is_empty()) factors_.kernels().lu(factors_, view_of(exchanges_).as<int>());
}

Tensor Lu::solve(const Tensor& b) const {
  const Shape batch = broadcast_shapes(batch_of(factors_.view()), batch_of(b));
  const ColumnMajor x(rows_.applied(b.detach()).expand(joined(batch, {b.size(-2), b.size(-1)})));
  if (x.is_empty()) return x.row_major();
  const Tensor exchanges = exchanges_.expand(joined(batch, {b.size(-2)})).contiguous();
  x.kernels().solve_by_lu(x, factors_.repeated_for(batch), view_of(exchanges).as<int>());
  return x.row_major();
}

Tensor Lu::transposed_inverse() const {
  const ColumnMajor x(rows_.applied(identity_like(factors_.view())).transpose());
  if (!x.is_empty()) x.kernels().solve_by_lu(x, factors_, view_of(exchanges_).as<int>());
  return x.view().transpose().detach();
}

Tensor Lu::factors_of_determinant() const {
  return rows_.is_needed() ? cat({pivots(), rows_.factors().squeeze(-1).reciprocal()}, -1) : pivots();
}

Tensor Lu::sign_of_exchanges() const {
  const Tensor count = (exchanges_ != counting(exchanges_.size(-1), exchanges_) + 1).sum(-1);
  return (1 - 2 * (count & 1)).to(factors_.view().dtype());
}

Tensor has_lost_pivot(const Tensor& factors) {
  const Unrecorded unrecorded;
  if (has_proxy(factors))
    return linear_step_of_proxy(factors, [](const Tensor& all, int) { return has_lost_pivot(all); });
  const ColumnMajor columns = ColumnMajor::borrowed(factors);
  Tensor found = allocate(batch_of(factors), bool_, factors.device());
  if (!columns.is_empty() && columns.kernels().find_singular(view_of(found).as<bool>(), columns)) return found;

  const Tensor turned = factors.transpose();
  const Tensor places = counting(turned.size(-1), turned);
  const Tensor subtracted = (turned * factors).abs().where(places < places.unsqueeze(1), 0).sum(-1);
  const Tensor pivots = factors.diagonal(0, -2, -1).abs();
  return ((pivots <= subtracted * epsilon_of(factors.dtype())) & subtracted.isfinite()).any(-1);
}

}  // namespace inlay::core
