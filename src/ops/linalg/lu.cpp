#include "ops/linalg/lu.h"

#include <cmath>

namespace inlay::core {

Lu::Lu(const Tensor& a) : factors_(a), exchanges_(list_for(a, a.size(-1), int32)) {
  if (!factors_.is_empty()) factors_.kernels().lu(factors_, view_of(exchanges_).as<int>());
}

Tensor Lu::solve(const Tensor& b) const {
  const Shape batch = broadcast_shapes(batch_of(factors_.view()), batch_of(b));
  const ColumnMajor x(b.expand(joined(batch, {b.size(-2), b.size(-1)})));
  if (x.is_empty()) return x.row_major();
  const Tensor exchanges = exchanges_.expand(joined(batch, {b.size(-2)})).contiguous();
  x.kernels().solve_by_lu(x, factors_.repeated_for(batch), view_of(exchanges).as<int>());
  return x.row_major();
}

Tensor Lu::transposed_inverse() const {
  const ColumnMajor x(identity_like(factors_.view()).transpose());
  if (!x.is_empty()) x.kernels().solve_by_lu(x, factors_, view_of(exchanges_).as<int>());
  return x.view().transpose().detach();
}

Tensor Lu::sign_of_exchanges() const {
  const Tensor count = (exchanges_ != counting(exchanges_.size(-1), exchanges_) + 1).sum(-1);
  return (1 - 2 * (count & 1)).to(factors_.view().dtype());
}

Tensor Lu::is_singular() const {
  Tensor found = allocate(batch_of(factors_.view()), bool_, exchanges_.device());
  if (!factors_.is_empty() && factors_.kernels().find_singular(view_of(found).as<bool>(), factors_)) return found;

  const Unjudged unjudged;
  const Tensor factors = factors_.view().transpose();
  const Tensor places = counting(factors.size(-1), factors);
  const Tensor subtracted = (factors * factors.transpose()).abs().where(places < places.unsqueeze(1), 0).sum(-1);
  const double epsilon = std::ldexp(1.0, 1 - digits_of(subtracted.dtype()));
  return ((pivots().abs() <= subtracted * epsilon) & subtracted.isfinite()).any(-1);
}

}  // namespace inlay::core
