// Solving by factors that were found before: lu_factor, lu_solve and cholesky_solve.
#include <array>
#include <numeric>

#include "inlay/creation.h"
#include "ops/for_proxies.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/solvers.h"

namespace inlay {

using namespace core;

namespace {

constexpr kernels::Triangle of_u = {.is_upper = true, .has_unit_diagonal = false};
constexpr kernels::Triangle of_l = {.is_upper = false, .has_unit_diagonal = true};
constexpr kernels::Triangle of_u_adjoint = {.is_upper = false, .has_unit_diagonal = false};
constexpr kernels::Triangle of_l_adjoint = {.is_upper = true, .has_unit_diagonal = true};

// Which of a matrix's rows lies in each place after the exchanges, as [..., rows, 1]; or where each went. They must be
// followed one after another, so the host does it, and a GPU waits.
Tensor order_of_rows(const Tensor& pivots, int64_t rows, bool is_undone) {
  if (has_proxy(pivots))
    return linear_step_of_proxy(pivots, [&](const Tensor& all, int) { return order_of_rows(all, rows, is_undone); });
  const Shape shape = splice(pivots.shape(), impl(pivots).rank() - 1, 1, {rows, 1});
  if (!traits_of(pivots).has_data) return empty(shape, {int64, pivots.device()});
  const std::vector<int64_t> partners = pivots.to_vector<int64_t>();
  const int64_t count = pivots.size(-1);
  std::vector<int64_t> orders(product(shape));
  for (int64_t matrix = 0; matrix * rows < std::ssize(orders); ++matrix) {
    int64_t* order = orders.data() + matrix * rows;
    std::iota(order, order + rows, 0);
    for (int64_t turn = 0; turn < count; ++turn) {
      const int64_t row = is_undone ? count - 1 - turn : turn;
      const int64_t partner = partners[matrix * count + row];
      if (partner < 1 || partner > rows)
        fail("the pivots count rows from 1 to {}, as lu_factor gives them, but one is {}", rows, partner);
      std::swap(order[row], order[partner - 1]);
    }
  }
  return tensor(orders, {.device = pivots.device()}).reshape(shape);
}

Tensor with_rows_exchanged(const Tensor& b, const Tensor& pivots, bool is_undone) {
  const Tensor order = order_of_rows(pivots, b.size(-2), is_undone);
  const Shape shape = broadcast_shapes(b.shape(), order.shape());
  return b.expand(shape).gather(-2, order.expand(shape));
}

// The top left square of the matrix gives that of the factors. The rest of L or of U then follows by one solve.
Tensor lu_gradient(const Tensor& lu, const Tensor& grad) {
  const int64_t side = shorter_side(lu);
  const auto square = [&](const Tensor& m) { return m.narrow(-2, 0, side).narrow(-1, 0, side); };
  const auto below = [&](const Tensor& m) { return m.narrow(-2, side, m.size(-2) - side).narrow(-1, 0, side); };
  const auto beside = [&](const Tensor& m) { return m.narrow(-2, 0, side).narrow(-1, side, m.size(-1) - side); };
  const Tensor both = square(lu);
  const auto over_l_adjoint = [&](const Tensor& m) { return solved_triangular(both.adjoint(), m, of_l_adjoint); };
  const auto over_u_adjoint = [&](const Tensor& m) { return solved_triangular(both, m.adjoint(), of_u).adjoint(); };

  const Tensor for_beside = over_l_adjoint(beside(grad));
  const Tensor for_below = over_u_adjoint(below(grad));
  const Tensor for_l = (square(grad) - for_beside.matmul(beside(lu).adjoint())).tril(-1);
  const Tensor for_u = (square(grad) - below(lu).adjoint().matmul(for_below)).triu();
  const Tensor l = both.tril(-1) + identity_like(both);
  const Tensor middle = l.adjoint().matmul(for_l).tril(-1) + for_u.matmul(both.triu().adjoint()).triu();
  const Tensor for_square = over_u_adjoint(over_l_adjoint(middle));
  return lu.size(-2) > side ? cat({for_square, for_below}, -2) : cat({for_square, for_beside}, -1);
}

std::array<Tensor, 2> lu_values(const Tensor& a) {
  const Unrecorded unrecorded;
  // OpenBLAS may turn a NaN into 0, and then choose any pivot.
  const Tensor is_unsound = ~a.isfinite().all({-2, -1}, true);
  const ColumnMajor factors(a.masked_fill(is_unsound, 0));
  const Tensor pivots = list_for(a, shorter_side(a), int32);
  if (!factors.is_empty()) factors.kernels().lu(factors, view_of(pivots).as<int>());
  const Tensor lu = factors.view().masked_fill(is_unsound, NAN);
  require_none((lu.diagonal(0, -2, -1) == 0).any(-1), "matrix {} is singular; use qr or svd, or lstsq to solve");
  return {lu, pivots};
}

// With a batch of the matrices' rank, no right sides but a single one can be taken for vectors.
RightSides sides_as_matrices(const Tensor& a, const Tensor& b) {
  if (b.dim() > 1 && b.size(-2) != a.size(-2))
    fail("factors of shape {} do not fit right sides of shape {}; for a batch of vectors, use unsqueeze(-1)", a.shape(),
         b.shape());
  return {a, b.dim() > 1 && b.dim() < a.dim() ? b.reshape(padded_to(b.shape(), impl(a).rank())) : b};
}

}  // namespace

linalg::LUFactors core::op_linalg_lu_factor(const Tensor& given) {
  const Tensor a = checked_matrices(given);
  const auto [lu, pivots] = lu_values(a);
  if (Record record{lu, {a}}) {
    record([lu = record.save(lu), pivots = record.save(pivots)](Backward& b) {
      const Tensor for_exchanged = finite_if_masked(lu_gradient(b.result(lu), b.grad()), b.grad(), {-2, -1});
      b.give(0, with_rows_exchanged(for_exchanged, pivots.get(), true));
    });
  }
  return {narrowed(lu, given), pivots};
}

Tensor core::op_linalg_lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left, bool adjoint) {
  const Tensor both = checked_square(lu);
  if (!is_integer(pivots.dtype()) || pivots.shape() != subshape(lu.shape(), 0, impl(lu).rank() - 1))
    fail("factors of shape {} need an integer pivot for each row, but got {} of shape {}", lu.shape(), pivots.dtype(),
         pivots.shape());
  require_device(pivots, lu.device());
  if (!left && b.dim() == 1) return linalg::lu_solve(lu, pivots, b.conj(), true, !adjoint).conj();
  if (!left) return linalg::lu_solve(lu, pivots, b.adjoint(), true, !adjoint).adjoint().contiguous();
  const RightSides sides = sides_as_matrices(lu, b);
  require_none(has_lost_pivot(both), "matrix {} is singular; for the least-squares answer, use lstsq or pinv");
  Tensor x = sides.matrices();
  if (adjoint) {
    const Tensor turned = both.adjoint();
    x = solved_triangular(turned, solved_triangular(turned, x, of_u_adjoint), of_l_adjoint);
    x = with_rows_exchanged(x, pivots, true);
  } else {
    x = solved_triangular(both, solved_triangular(both, with_rows_exchanged(x, pivots, false), of_l), of_u);
  }
  return narrowed(sides.like_them(x), lu);
}

Tensor core::op_cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  const Tensor given = checked_square(factor);
  const RightSides sides = sides_as_matrices(factor, b);
  require_none((given.diagonal(0, -2, -1) == 0).any(-1), "factor {} is singular: its diagonal has a zero");
  const Tensor halfway = solved_triangular(upper ? given.adjoint() : given, sides.matrices(), of_u_adjoint);
  return narrowed(sides.like_them(solved_triangular(upper ? given : given.adjoint(), halfway, of_u)), factor);
}

}  // namespace inlay
