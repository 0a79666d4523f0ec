// pinv, lstsq and matrix_rank. Their gradients are those among matrices of the same rank.
#include <cmath>

#include "inlay/creation.h"
#include "inlay/linalg.h"
#include "ops/linalg/solvers.h"

namespace inlay {

using namespace core;

namespace {

double tolerance_for(const Tensor& a, std::optional<double> rtol) {
  if (rtol && !(*rtol >= 0)) fail("rtol cannot be negative, but is {}", *rtol);
  return rtol.value_or(std::ldexp(static_cast<double>(std::max(a.size(-2), a.size(-1))), 1 - digits_of(a.dtype())));
}

// Which of the singular values count.
Tensor significant(const Tensor& s, double rtol) {
  return s > s.narrow(-1, 0, std::min<int64_t>(s.size(-1), 1)) * rtol;
}

// V times the inverse of S, where that counts.
Tensor scaled_v(const linalg::SVD& of, double rtol) {
  return of.vh.adjoint() * of.s.reciprocal().where(significant(of.s, rtol), 0).unsqueeze(-2);
}

Tensor pseudoinverse(const Tensor& a, double rtol) {
  Tensor out = [&] {
    const Unrecorded unrecorded;
    const linalg::SVD of = linalg::svd(a, false);
    return scaled_v(of, rtol).matmul(of.u.adjoint());
  }();
  if (Record record{out, {a}}) {
    record([saved = record.save(a), y = record.save(out)](Backward& b) {
      // No product is larger than the matrix or its transpose, if that is tall or square.
      const Tensor matrix = saved.get();
      const Tensor p = b.result(y);
      const Tensor turned = b.grad().adjoint();
      const Tensor left = turned.matmul(p.matmul(p.adjoint()));
      const Tensor right = p.adjoint().matmul(p.matmul(turned));
      const Tensor within = p.adjoint().matmul(b.grad().matmul(p.adjoint()));
      b.give(0, left - matrix.matmul(p.matmul(left)) + right - right.matmul(p.matmul(matrix)) - within);
    });
  }
  return out;
}

Tensor pseudoinverse_of_any(const Tensor& a, double rtol) {
  return a.size(-2) >= a.size(-1) ? pseudoinverse(a, rtol)
                                  : pseudoinverse(a.transpose(), rtol).transpose().contiguous();
}

struct Fit {
  Tensor solution;
  Tensor singular_values;
};

// A tall matrix is first brought to a triangle, with its right sides, which spares forming its left vectors.
Fit fit_values(Tensor a, Tensor b, double rtol) {
  const Unrecorded unrecorded;
  const int64_t side = a.size(-1);
  if (a.size(-2) >= 2 * (side + b.size(-1)) && batch_of(a) == batch_of(b)) {
    const Tensor r = linalg::qr(cat({only_finite(a), b}, -1), "r").r.narrow(-2, 0, side);
    a = r.narrow(-1, 0, side);
    b = r.narrow(-1, side, b.size(-1));
  }
  const linalg::SVD of = linalg::svd(a, false);
  return {scaled_v(of, rtol).matmul(of.u.adjoint().matmul(b)), of.s};
}

void fit_rule(Backward& back, const Tensor& a, const Tensor& b, const Tensor& x, double rtol) {
  const Tensor p = pseudoinverse_of_any(a, rtol);
  const Tensor& g = back.grad();
  const Tensor for_b = p.adjoint().matmul(g);
  back.give(1, for_b);
  if (!back.wants(0)) return;
  const Tensor of_errors = (b - a.matmul(x)).matmul(p.matmul(for_b).adjoint());
  const Tensor of_null_space = p.adjoint().matmul(x).matmul((g - p.matmul(a.matmul(g))).adjoint());
  back.give(0, of_errors + of_null_space - for_b.matmul(x.adjoint()));
}

}  // namespace

namespace linalg {

Tensor pinv(const Tensor& a, std::optional<double> rtol, Caller caller) {
  const Scope scope("pinv", caller);
  const Tensor matrices = checked_matrices(a);
  return narrowed(pseudoinverse_of_any(matrices, tolerance_for(matrices, rtol)), a);
}

Tensor matrix_rank(const Tensor& a, std::optional<double> rtol, Caller caller) {
  const Scope scope("matrix_rank", caller);
  const Tensor matrices = checked_matrices(a.detach());
  return significant(svdvals(matrices), tolerance_for(matrices, rtol)).sum(-1);
}

LeastSquares lstsq(const Tensor& a, const Tensor& b, std::optional<double> rtol, Caller caller) {
  const Scope scope("lstsq", caller);
  const Tensor matrices = checked_matrices(a);
  const RightSides sides(a, b);
  const Tensor& targets = sides.matrices();
  const double tolerance = tolerance_for(matrices, rtol);
  const auto [x, s] = fit_values(matrices, targets, tolerance);
  if (Record record{x, {matrices, targets}}) {
    record([tolerance, a = record.save(matrices), b = record.save(targets), y = record.save(x)](Backward& back) {
      fit_rule(back, a.get(), b.get(), back.result(y), tolerance);
    });
  }
  const Tensor errors = targets - matrices.matmul(x);
  const Tensor residuals = (errors * errors.conj()).real().sum(-2);
  return {narrowed(sides.like_them(x), a), narrowed(residuals, a), significant(s, tolerance).sum(-1), narrowed(s, a)};
}

}  // namespace linalg
}  // namespace inlay
