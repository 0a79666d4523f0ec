// pinv, lstsq and matrix_rank. Their gradients are those among matrices of the same rank.
//
// They factor in float64. The errors of a factorisation grow with the number of rows, so that in float32 a tall matrix
// could not be told from one of a lower rank.
#include <cmath>

#include "ops/declarations.h"
#include "ops/linalg/solvers.h"

namespace inlay {

using namespace core;

namespace {

// Enough for the rounding of the elements, which does not grow with the longer side, and for that of the factorisation.
double tolerance_for(const Tensor& a, std::optional<double> rtol) {
  if (rtol && !(*rtol >= 0)) fail("rtol cannot be negative, but is {}", *rtol);
  const auto longer = static_cast<double>(std::max(a.size(-2), a.size(-1)));
  const double of_elements = std::min(longer, 8 * std::sqrt(static_cast<double>(shorter_side(a))));
  return rtol.value_or(std::max(of_elements * epsilon_of(a.dtype()), longer * epsilon_of(float64)));
}

// The same, or one for each matrix, with an axis for its singular values.
Operand tolerances_for(const Tensor& a, const std::optional<Operand>& rtol) {
  if (!rtol) return tolerance_for(a, {});
  if (is_complex(result_type({*rtol}))) fail("rtol must be real, not complex");
  if (rtol->is_number()) return tolerance_for(a, rtol->number().real());
  const Tensor& each = rtol->tensor();
  if (!broadcasts_to(each.shape(), batch_of(a)))
    fail("the shape of rtol, {}, does not broadcast to that of the batch, {}", each.shape(), batch_of(a));
  require_device(each, a.device());
  require_none(~(each >= 0), "rtol cannot be negative or NaN, but its element {} is");
  return each.detach().to(float64).to(a.device()).unsqueeze(-1);
}

// Which of the singular values count.
Tensor significant(const Tensor& s, const Operand& rtol) {
  return s > s.narrow(-1, 0, std::min<int64_t>(s.size(-1), 1)) * rtol;
}

// Matrices in float64, scaled so that their singular values fit.
struct Conditioned {
  explicit Conditioned(const Tensor& a)
      : scaling(in_double(largest_part(a, {-2, -1}))), matrices(scaling.applied(in_double(only_finite(a)))) {}

  Scaling scaling;
  Tensor matrices;
};

struct Fit {
  Tensor solution;
  Tensor singular_values;
};

// For a square triangle of any rank.
Fit fit_by_singular_vectors(const Tensor& a, const Tensor& b, const Operand& rtol) {
  const auto [u, s, vh] = linalg::svd(a);
  const Tensor inverses = s.reciprocal().where(significant(s, rtol), 0);
  return {(vh.adjoint() * inverses.unsqueeze(-2)).matmul(u.adjoint().matmul(b)), s};
}

// At full rank it is only solved, which spares finding the singular vectors.
Fit fit_triangle(const Tensor& a, bool is_upper, const Tensor& b, const Operand& rtol) {
  if (can_peek(a)) {
    const Tensor s = linalg::svdvals(a);
    if (is_known_clear(~significant(s, rtol))) return {solved_triangular(a, b, {is_upper, false}), s};
  }
  return fit_by_singular_vectors(a, b, rtol);
}

// Whether every singular value of these square matrices is plainly below 1. The Frobenius norm bounds them, and more
// closely for each time that they are squared.
bool are_known_to_shrink(Tensor a) {
  constexpr int most_squarings = 3;
  const double hopeless = std::sqrt(static_cast<double>(a.size(-1)));
  for (int squarings = 0;; ++squarings) {
    const Tensor bounds = a.norm(2, {-2, -1});
    if (is_known_clear(~(bounds < 1))) return true;
    if (squarings == most_squarings || !is_known_clear(~(bounds < hopeless))) return false;
    a = a.adjoint().matmul(a);
  }
}

// Of the matrices q r. The inverse's own size bounds their condition, which mostly shows the rank to be full.
Tensor inverse_of_factors(const Tensor& q, const Tensor& r, const Operand& rtol) {
  if (can_peek(r)) {
    Tensor inverse = solved_triangular(r, q.adjoint(), {true, false});
    const Tensor size = inverse.norm(2, {-2, -1}).unsqueeze(-1);
    const double rounding = 4 * static_cast<double>(r.size(-1)) * epsilon_of(float64);
    const Tensor with_margin = size * rtol * 1.01 + size * rounding;
    if (are_known_to_shrink(r * with_margin.unsqueeze(-1))) return inverse;
  }
  return fit_by_singular_vectors(r, q.adjoint(), rtol).solution;
}

Fit fit(const Tensor& a, const Tensor& b, double rtol) {
  const int64_t side = shorter_side(a);
  if (side < a.size(-1)) {
    const auto [q, r] = linalg::qr(a.adjoint());
    const auto [turned, s] = fit_triangle(r.adjoint(), false, b, rtol);
    return {q.matmul(turned), s};
  }
  // A few right sides are turned along with the matrix, which spares forming Q.
  if (b.size(-1) <= side && batch_of(a) == batch_of(b)) {
    const Tensor r = linalg::qr(cat({a, b}, -1), "r").r.narrow(-2, 0, side);
    return fit_triangle(r.narrow(-1, 0, side), true, r.narrow(-1, side, b.size(-1)), rtol);
  }
  const auto [q, r] = linalg::qr(a);
  return fit_triangle(r, true, q.adjoint().matmul(b), rtol);
}

// The gradients have the pseudoinverse twice, which could overflow or vanish. See Note [Scaling].
Scaling scaling_for_gradient(const Tensor& a) { return {largest_part(a, {-2, -1}), -16, 16}; }

// For matrices that are not wide.
Tensor pseudoinverse(const Tensor& a, const Operand& rtol) {
  Tensor out = [&] {
    const Unrecorded unrecorded;
    const auto [scaling, matrices] = Conditioned(a);
    const auto [q, r] = linalg::qr(matrices);
    return scaling.applied(inverse_of_factors(q, r, rtol)).to(a.dtype());
  }();
  if (Record record{out, {a}}) {
    record([saved = record.save(a), y = record.save(out)](Backward& b) {
      // No product is larger than the matrix or its transpose, if that is tall or square.
      const Scaling scaling = scaling_for_gradient(saved.get());
      const Tensor matrix = scaling.applied(saved.get());
      const Tensor p = scaling.undone(b.result(y));
      const Tensor g = scaling.applied(b.grad());
      const Tensor left = g.adjoint().matmul(p.matmul(p.adjoint()));
      const Tensor right = p.adjoint().matmul(p.matmul(g.adjoint()));
      const Tensor within = p.adjoint().matmul(g.matmul(p.adjoint()));
      b.give(0,
             scaling.applied(left - matrix.matmul(p.matmul(left)) + right - right.matmul(p.matmul(matrix)) - within));
    });
  }
  return out;
}

Tensor pseudoinverse_of_any(const Tensor& a, const Operand& rtol) {
  return a.size(-2) >= a.size(-1) ? pseudoinverse(a, rtol)
                                  : pseudoinverse(a.transpose(), rtol).transpose().contiguous();
}

// With no residuals.
linalg::LeastSquares fit_values(const Tensor& a, const Tensor& b, double rtol) {
  const Unrecorded unrecorded;
  const auto [scaling, matrices] = Conditioned(a);
  const auto [x, s] = fit(matrices, scaling.applied(in_double(b)), rtol);
  const Tensor singular_values = scaling.undone(s.unsqueeze(-2)).squeeze(-2).to(real_dtype(a.dtype()));
  return {x.to(a.dtype()), {}, significant(s, rtol).sum(-1), singular_values};
}

void fit_rule(Backward& back, const Tensor& a, const Tensor& b, const Tensor& x, double rtol) {
  const Tensor p = pseudoinverse_of_any(a, rtol);
  const Tensor& g = back.grad();
  const Tensor for_b = p.adjoint().matmul(g);
  back.give(1, for_b);
  if (!back.wants(0)) return;
  const Scaling scaling = scaling_for_gradient(a);
  const Tensor of_errors = scaling.applied(b - a.matmul(x)).matmul(scaling.undone(p).matmul(for_b).adjoint());
  const Tensor of_null_space = p.adjoint().matmul(x).matmul((g - p.matmul(a.matmul(g))).adjoint());
  back.give(0, of_errors + of_null_space - for_b.matmul(x.adjoint()));
}

}  // namespace

Tensor core::op_linalg_pinv(const Tensor& a, const std::optional<Operand>& rtol) {
  const Tensor matrices = checked_matrices(a);
  require_room_for_singular_vectors(a, shorter_side(a));
  return narrowed(pseudoinverse_of_any(matrices, tolerances_for(matrices, rtol)), a);
}

Tensor core::op_linalg_matrix_rank(const Tensor& a, const std::optional<Operand>& rtol) {
  const Tensor matrices = checked_matrices(a.detach());
  return significant(linalg::svdvals(Conditioned(matrices).matrices), tolerances_for(matrices, rtol)).sum(-1);
}

linalg::LeastSquares core::op_linalg_lstsq(const Tensor& a, const Tensor& b, std::optional<double> rtol) {
  const Tensor matrices = checked_matrices(a);
  require_room_for_singular_vectors(a, shorter_side(a));
  const RightSides sides(a, b);
  const Tensor& targets = sides.matrices();
  const double tolerance = tolerance_for(matrices, rtol);
  const linalg::LeastSquares found = fit_values(matrices, targets, tolerance);
  const Tensor& x = found.solution;
  if (Record record{x, {matrices, targets}}) {
    record([tolerance, a = record.save(matrices), b = record.save(targets), y = record.save(x)](Backward& back) {
      const auto used = [&](const Tensor& columns) { return finite_if_masked(columns, back.grad(), -2); };
      fit_rule(back, a.get(), used(b.get()), used(back.result(y)), tolerance);
    });
  }
  const Tensor errors = targets - matrices.matmul(x);
  const Tensor residuals = (errors * errors.conj()).real().sum(-2);
  return {narrowed(sides.like_them(x), a), narrowed(residuals, a), found.rank, narrowed(found.singular_values, a)};
}

}  // namespace inlay
