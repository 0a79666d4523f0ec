// solve, solve_triangular, inv and matrix_power.
#include "ops/linalg/solvers.h"

#include "ops/declarations.h"
#include "ops/for_proxies.h"
#include "ops/linalg/lu.h"

namespace inlay {

using namespace core;

namespace {

constexpr const char* singular = "matrix {} is singular; for the least-squares answer, use lstsq or pinv";

Tensor solved_by(const Lu& lu, const Tensor& a, const Tensor& b) {
  Tensor out = lu.solve(b);
  if (Record record{out, {a, b}}) {
    record([a = record.save(a), x = record.save_if(record.needs(0), out)](Backward& back) {
      const Tensor for_b = finite_if_masked(solved(a.get().adjoint(), back.grad()), back.grad(), -2);
      if (back.wants(0)) back.give(0, -for_b.matmul(finite_if_masked(back.result(x), back.grad(), -2).adjoint()));
      back.give(1, for_b);
    });
  }
  return out;
}

Tensor solved_or_refused(const Tensor& a, const Tensor& b) {
  const Lu lu(a);
  require_none(lu.is_singular(), singular);
  return solved_by(lu, a, b);
}

Tensor triangle_values(const Tensor& a, const Tensor& b, kernels::Triangle triangle) {
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const ColumnMajor x(b.expand(joined(batch, {b.size(-2), b.size(-1)})));
  if (x.is_empty()) return x.row_major();
  // Rows are the columns of the transpose, and turning a matrix would take longer than solving for one vector.
  const bool lies_in_rows = impl(a).layout.is_row_major();
  if (lies_in_rows) triangle = {!triangle.is_upper, triangle.has_unit_diagonal, true};
  x.kernels().solve_triangular(x, ColumnMajor::borrowed(lies_in_rows ? a.transpose() : a).repeated_for(batch),
                               triangle);
  return x.row_major();
}

}  // namespace

Tensor core::solved(const Tensor& a, const Tensor& b) { return solved_by(Lu(a), a, b); }

Tensor core::solved_triangular(const Tensor& a, const Tensor& b, kernels::Triangle triangle) {
  const auto again = [triangle](const Tensor& x, const Tensor& y) { return solved_triangular(x, y, triangle); };
  if (has_proxy(a, b)) return matrix_step_of_proxies(a, b, again);
  Tensor out = triangle_values(a, b, triangle);
  if (Record record{out, {a, b}}) {
    record([triangle, a = record.save(a), x = record.save_if(record.needs(0), out)](Backward& back) {
      const kernels::Triangle other = {!triangle.is_upper, triangle.has_unit_diagonal};
      const Tensor for_b = finite_if_masked(solved_triangular(a.get().adjoint(), back.grad(), other), back.grad(), -2);
      back.give(1, for_b);
      if (!back.wants(0)) return;
      const Tensor for_all = -for_b.matmul(finite_if_masked(back.result(x), back.grad(), -2).adjoint());
      const int64_t gap = triangle.has_unit_diagonal ? 1 : 0;
      back.give(0, triangle.is_upper ? for_all.triu(gap) : for_all.tril(-gap));
    });
  }
  return out;
}

RightSides::RightSides(const Tensor& a, const Tensor& b)
    : are_vectors_(b.dim() == 1 || b.shape() == subshape(a.shape(), 0, impl(a).rank() - 1)) {
  if (a.dtype() != b.dtype()) fail<DTypeError>("the operands are {} and {}; cast one with to()", a.dtype(), b.dtype());
  require_device(b, a.device());
  matrices_ = checked_matrices(are_vectors_ ? b.unsqueeze(-1) : b);
  if (matrices_.size(-2) != a.size(-2) || !can_broadcast(batch_of(a), batch_of(matrices_)))
    fail("matrices of shape {} do not fit right sides of shape {}", a.shape(), b.shape());
}

Tensor core::op_linalg_solve(const Tensor& a, const Tensor& b) {
  const Tensor square = checked_square(a);
  const RightSides sides(a, b);
  return narrowed(sides.like_them(solved_or_refused(square, sides.matrices())), a);
}

Tensor core::op_linalg_solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unitriangular) {
  const Tensor square = checked_square(a);
  if (b.dim() == 1)
    return linalg::solve_triangular(a, b.unsqueeze(left ? 1 : 0), upper, left, unitriangular).squeeze(left ? -1 : -2);
  if (!left)
    return linalg::solve_triangular(a.transpose(), b.transpose(), !upper, true, unitriangular).transpose().contiguous();
  // With a batch of the same rank, no matrices can be taken for vectors.
  const RightSides sides(a, b.dim() > 1 && b.dim() < a.dim() ? b.reshape(padded_to(b.shape(), impl(a).rank())) : b);
  if (!unitriangular)
    require_none((square.diagonal(0, -2, -1) == 0).any(-1), "matrix {} is singular: its diagonal has a zero");
  return narrowed(solved_triangular(square, sides.matrices(), {upper, unitriangular}), a);
}

Tensor core::op_linalg_inv(const Tensor& a) {
  const Tensor square = checked_square(a);
  Tensor out = [&] {
    const Unrecorded unrecorded;
    const Lu lu(square.transpose());  // whose columns are rows here, so that no matrix has to be turned
    require_none(lu.is_singular(), singular);
    return lu.transposed_inverse();
  }();
  if (Record record{out, {square}}) {
    record([y = record.save(out)](Backward& b) {
      const Tensor turned = finite_if_masked(b.result(y), b.grad(), {-2, -1}).adjoint();
      b.give(0, -turned.matmul(b.grad()).matmul(turned));
    });
  }
  return narrowed(out, a);
}

Tensor core::op_matrix_power(const Tensor& a, int64_t exponent) {
  if (a.dim() < 2 || a.size(-2) != a.size(-1)) fail("the matrices must be square, but the shape is {}", a.shape());
  Tensor base = exponent < 0 ? linalg::inv(widened(a)) : widened(a);
  Tensor power;
  for (int64_t left = exponent; left != 0; left /= 2) {
    if (left % 2 != 0) power = power.defined() ? power.matmul(base) : base.clone();
    if (left / 2 != 0) base = base.matmul(base);
  }
  return power.defined() ? narrowed(power, a) : identity_like(a).clone();
}

}  // namespace inlay
