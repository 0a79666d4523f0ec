#include "ops/linalg/matrices.h"

#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/elementwise/absorbing.h"

namespace inlay::core {
namespace {

void require_side_at_most(const Tensor& a, int64_t most) {
  if (shorter_side(a) <= most || a.numel() == 0 || is_meta(a.device())) return;
  fail("a matrix of {} x {} is too large for LAPACK, which finds the vectors of at most {} values; {}", a.size(-2),
       a.size(-1), most, "eigvalsh and svdvals have no such limit, unless they need a gradient");
}

}  // namespace

Tensor checked_matrices(const Tensor& a) {
  if (a.dim() < 2) fail("needs a matrix or a batch of them, but the shape is {}", a.shape());
  require_inexact(a);
  if (std::max(a.size(-2), a.size(-1)) > INT32_MAX) fail("a matrix of shape {} is too long for LAPACK", a.shape());
  return widened(a);
}

Tensor checked_square(const Tensor& a) {
  if (a.dim() >= 2 && a.size(-2) != a.size(-1)) fail("the matrices must be square, but the shape is {}", a.shape());
  return checked_matrices(a);
}

Tensor identity_like(const Tensor& a) { return eye(a.size(-1), {a.dtype(), a.device()}).expand(a.shape()); }

ColumnMajor::operator kernels::Matrices() const {
  const Impl& all = impl(columns_);
  const int64_t rows = columns_.size(-1);
  const int64_t columns = columns_.size(-2);
  const int64_t step = all.layout.is_row_major() ? rows * columns : 0;
  return {all.view().data,          all.dtype, product(batch_of(columns_)), step, static_cast<int>(rows),
          static_cast<int>(columns)};
}

ColumnMajor ColumnMajor::borrowed(const Tensor& a) {
  ColumnMajor all;
  all.columns_ = a.detach().transpose().contiguous();
  return all;
}

ColumnMajor ColumnMajor::repeated_for(const Shape& batch) const {
  ColumnMajor all;
  all.columns_ = columns_.expand(joined(batch, {columns_.size(-2), columns_.size(-1)}));
  if (product(batch_of(columns_)) > 1) all.columns_ = all.columns_.contiguous();
  return all;
}

Tensor list_for(const Tensor& a, int64_t length, DType dtype) {
  return zeros(joined(batch_of(a), {length}), {dtype, a.device()});
}

Tensor only_finite(const Tensor& a) {
  const Unrecorded unrecorded;
  const Tensor is_sound = a.isfinite().all({-2, -1}, true);
  require_none(~is_sound, "matrix {} has a NaN or an infinity");
  return traits_of(a).runs_at_once ? a : a.where(is_sound, 0);
}

void require_mirror_or_zero(const Tensor& a, DType given, const char* message) {
  const Unrecorded unrecorded;
  // Wide enough for what rounding does to an inverse, and for the probes of gradcheck.
  const Tensor allowed = largest_part(a, {-2, -1}) * std::max(2e-3, 4 * epsilon_of(given));
  const Tensor is_unlike = largest_part(a - a.adjoint(), {-2, -1}) > allowed;
  if (!is_known_clear(is_unlike)) require_none(is_unlike & (largest_part(a.triu(1), {-2, -1}) > allowed), message);
}

// syevd takes 2n^2 + 6n + 1 numbers.
void require_room_for_eigenvectors(const Tensor& a) { require_side_at_most(a, 32766); }

// gesdd takes 3n^2 + 7n real numbers, and n^2 more for a matrix so long that it starts with QR. For complex ones it
// takes 5n^2 + 5n, or up to 52/9 n^2 for those that are not square.
void require_room_for_singular_vectors(const Tensor& a, int64_t longer_side) {
  const int64_t side = shorter_side(a);
  if (is_complex(a.dtype())) {
    require_side_at_most(a, longer_side < side * 3 / 2 ? 20723 : 19278);
  } else {
    require_side_at_most(a, longer_side < side * 11 / 6 ? 26753 : 23169);
  }
}

Tensor unknown_where(const Tensor& x, const Tensor& mask) {
  return x * where(mask, NAN, 1.0).to(real_dtype(x.dtype()));
}

Tensor with_unknown_slope_where(const Tensor& x, const Tensor& mask) {
  if (!x.requires_grad()) return x;
  Tensor out = x.detach().clone();
  if (Record record{out, {x}}) {
    record(
        [mask = record.save(mask)](Backward& b) { b.give(0, unknown_where(b.grad(), mask.get() & (b.grad() != 0))); });
  }
  return out;
}

Tensor with_poles_where(const Tensor& x, const Tensor& mask) {
  if (!x.requires_grad() || is_known_clear(mask)) return x;
  Tensor out = x.detach().clone();
  if (Record record{out, {x}})
    record(with_poles([](Backward& b) { b.give(0, b.grad()); }, [mask = record.save(mask)] { return mask.get(); }));
  return out;
}

Tensor finite_if_masked(const Tensor& x, const Tensor& grad, const Axes& axes) {
  return is_known_finite(x) ? x : finite_unless_used(x, grad.any(axes, true));
}

}  // namespace inlay::core
