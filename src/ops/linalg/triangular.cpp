// The factorisations that give a triangle: Cholesky's and QR.
#include <array>

#include "ops/declarations.h"
#include "ops/linalg/solvers.h"

namespace inlay {

using namespace core;

namespace {

constexpr kernels::Triangle upper_triangle = {.is_upper = true, .has_unit_diagonal = false};

// x times the inverse of the adjoint of an upper triangle.
Tensor over_adjoint(const Tensor& x, const Tensor& upper) {
  return solved_triangular(upper, x.adjoint(), upper_triangle).adjoint();
}

// The Hermitian matrices that have the lower triangle of these.
Tensor mirrored(const Tensor& a) {
  const Tensor below = a.tril(-1);
  return below + below.adjoint() + a.diagonal(0, -2, -1).real().diag_embed();
}

Tensor cholesky_values(const Tensor& a) {
  const Unrecorded unrecorded;
  const ColumnMajor factor(a);
  const Tensor failures = list_for(a, 1, int32);
  if (!factor.is_empty()) factor.kernels().cholesky(factor, view_of(failures).as<int>());
  // OpenBLAS takes a NaN for a positive pivot. One anywhere in the triangle reaches the diagonal.
  const Tensor is_finite = factor.view().diagonal(0, -2, -1).isfinite().all(-1, true);
  require_none((failures != 0) | ~is_finite, "matrix {} is not positive definite, or has a NaN or an infinity");
  return factor.view().tril();
}

Tensor lower_factor(const Tensor& a) {
  Tensor out = cholesky_values(a);
  if (Record record{out, {a}}) {
    record([y = record.save(out)](Backward& b) {
      const Tensor upper = b.result(y).adjoint();
      const Tensor middle = mirrored(upper.matmul(b.grad())) / 2;
      b.give(0, over_adjoint(solved_triangular(upper, middle, upper_triangle), upper));
    });
  }
  return out;
}

// A reflector that is not finite spoils its own column of Q and row of R, and all later ones. LAPACK may leave numbers
// there. `sizes` are those of the matrix's columns, and the factor's columns or rows lie along the axis.
Tensor with_spoilt_as_nan(const Tensor& factor, int axis, const Tensor& sizes) {
  const Tensor is_unsound = ~sizes.isfinite();
  if (factor.numel() == 0 || sizes.numel() == 0 || is_known_clear(is_unsound)) return factor;
  const Tensor is_spoilt =
      is_unsound.any(-1, true) & (counting(factor.size(axis), factor) >= is_unsound.argmax(-1, true));
  return factor.masked_fill(is_spoilt.transpose(axis, -1), NAN);
}

// Q has so many columns, and R as many rows; or with none, there is no Q.
std::array<Tensor, 2> qr_values(const Tensor& a, std::optional<int64_t> q_columns) {
  const Unrecorded unrecorded;
  const int64_t rows = a.size(-2);
  const int64_t side = shorter_side(a);
  const Tensor sizes = largest_part(a, -2);
  const Scaling columns(sizes);  // which Q does not depend on
  const ColumnMajor reflectors(columns.applied(a));
  const Tensor scales = list_for(a, side, a.dtype());
  if (!reflectors.is_empty()) reflectors.kernels().householder(reflectors, view_of(scales).data);
  const Tensor top = reflectors.view().narrow(-2, 0, q_columns.value_or(side));
  const Tensor r = with_spoilt_as_nan(columns.undone(top), -2, sizes).triu();
  if (!q_columns) return {Tensor(), r};
  if (reflectors.is_empty())
    return {eye(rows, *q_columns, {a.dtype(), a.device()}).expand(joined(batch_of(a), {rows, *q_columns})).clone(), r};

  const ColumnMajor q(batch_of(a), rows, *q_columns, a);
  q.view().narrow(-1, 0, side).copy_(reflectors.view().narrow(-1, 0, side));
  q.view().narrow(-1, side, *q_columns - side).zero_();
  q.kernels().form_q(q, view_of(scales).data, static_cast<int>(side));
  return {with_spoilt_as_nan(q.row_major(), -1, sizes), r};
}

// For a square R. Where a column depends on those before it, Q is decided by rounding, and has no gradient.
Tensor qr_gradient(const Tensor& q, const Tensor& r, const Tensor& for_q, const Tensor& for_r) {
  const Tensor middle = mirrored(r.matmul(for_r.adjoint()) - for_q.adjoint().matmul(q));
  const Tensor is_dependent =
      r.detach().diagonal(0, -2, -1).abs().unsqueeze(-2) <= largest_part(r, -2) * (32 * epsilon_of(r.dtype()));
  const Tensor is_wanted = ((for_q != 0).any(-2, true) | (for_r != 0).any(-2, true)) & is_dependent;
  return unknown_where(over_adjoint(for_q + q.matmul(middle), r), is_wanted.any(-1, true));
}

void qr_rule(Backward& b, const Tensor& q, const Tensor& r) {
  const int64_t side = r.size(-2);
  const int64_t extra = r.size(-1) - side;
  if (extra < 0) fail(R"(the complete Q of a tall matrix has no gradient; use the mode "reduced")");
  const Tensor for_q = b.grad(0).defined() ? b.grad(0) : zeros_like(q);
  const Tensor for_r = b.grad(1).defined() ? b.grad(1).triu() : zeros_like(r);
  const auto give = [&](const Tensor& for_a) {
    b.give(0, finite_if_masked(for_a, for_q.any({-2, -1}, true) | for_r.any({-2, -1}, true), -1));
  };
  if (extra == 0) {
    give(qr_gradient(q, r, for_q, for_r));
    return;
  }
  // The columns beyond the square do not change Q, which only turns them.
  const std::vector<Tensor> parts = r.split({side, extra}, -1);
  const std::vector<Tensor> for_parts = for_r.split({side, extra}, -1);
  const Tensor through_rest = q.matmul(parts[1].matmul(for_parts[1].adjoint()));
  give(cat({qr_gradient(q, parts[0], for_q + through_rest, for_parts[0]), q.matmul(for_parts[1])}, -1));
}

}  // namespace

Tensor core::op_cholesky(const Tensor& a, const std::optional<bool>& upper) {
  const Tensor square = checked_square(a);
  if (!upper.has_value()) {
    require_mirror_or_zero(square, a.dtype(),
                           "matrix {} is not symmetric or Hermitian; to read one triangle, say whether it is `upper`");
  }
  return narrowed(upper == true ? lower_factor(square.adjoint()).adjoint().contiguous() : lower_factor(square), a);
}

linalg::QR core::op_linalg_qr(const Tensor& a, std::string_view mode) {
  if (mode != "reduced" && mode != "complete" && mode != "r")
    fail(R"(the mode must be "reduced", "complete" or "r", not "{}")", mode);
  const Tensor matrices = checked_matrices(a);
  const bool needs_q = mode != "r" || (thread_state.grad && matrices.requires_grad());
  if (!needs_q) return {{}, narrowed(qr_values(matrices, {})[1], a)};

  const std::array<Tensor, 2> out = qr_values(matrices, mode == "complete" ? a.size(-2) : shorter_side(a));
  if (JointRecord record{out, std::array{Input(matrices)}}) {
    record([q = record.save(out[0]), r = record.save(out[1])](Backward& b) {
      qr_rule(b, b.result(q, 0), b.result(r, 1));
    });
  }
  const Tensor is_singular = (out[1].detach().diagonal(0, -2, -1) == 0).any(-1, true).unsqueeze(-1);
  const auto finished = [&](const Tensor& factor) { return narrowed(with_poles_where(factor, is_singular), a); };
  return {mode == "r" ? Tensor() : finished(out[0]), finished(out[1])};
}

}  // namespace inlay
