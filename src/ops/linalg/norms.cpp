// Norms of matrices, and those of vectors under their names in linalg.
#include <cmath>

#include "ops/declarations.h"
#include "ops/linalg/matrices.h"

namespace inlay {

using namespace core;

namespace {

// Calls `of_matrices` with those two axes last.
template <class Norm>
Tensor over_axes(const Tensor& a, const Axes& axes, bool keepdim, const Norm& of_matrices) {
  const Tensor matrices = checked_matrices(a);
  if (axes.size() != 2) fail("a matrix has two axes, not {}", axes);
  const Shape shape = reduced_shape(a.shape(), axis_set(axes, impl(a).rank()), keepdim);
  return narrowed(of_matrices(matrices.movedim(axes, {-2, -1})).reshape(shape), a);
}

// Of numbers that are not negative, along the last axis.
Tensor extreme(const Tensor& sizes, bool largest) {
  if (largest && sizes.size(-1) == 0) return sizes.sum(-1);
  return largest ? sizes.amax(-1) : sizes.amin(-1);
}

}  // namespace

Tensor core::op_linalg_matrix_norm(const Tensor& a, std::string_view order, const Axes& axes, bool keepdim) {
  if (order != "fro" && order != "nuc") fail(R"(the order must be "fro", "nuc" or a number, not "{}")", order);
  return over_axes(a, axes, keepdim, [&](const Tensor& m) {
    return order == "fro" ? m.norm(2, {-2, -1}) : linalg::svdvals(m).sum(-1);
  });
}

Tensor core::op_linalg_matrix_norm(const Tensor& a, double order, const Axes& axes, bool keepdim) {
  const double size = std::abs(order);
  if (size != 1 && size != 2 && size != INFINITY)
    fail("the order must be 1, 2 or infinity, of either sign, not {}", order);
  return over_axes(a, axes, keepdim, [&](const Tensor& m) {
    return extreme(size == 2 ? linalg::svdvals(m) : m.abs().sum(size == 1 ? -2 : -1), order > 0);
  });
}

Tensor core::op_linalg_norm(const Tensor& x, std::optional<double> order, const Axes& axes, bool keepdim) {
  const int64_t count = axes.empty() ? x.dim() : std::ssize(axes);
  if (!order || count <= 1) return x.norm(order.value_or(2), axes, keepdim);
  if (count > 2) fail("with an order it takes one axis or two, not {}; use vector_norm", count);
  return linalg::matrix_norm(x, *order, axes.empty() ? Axes{0, 1} : axes, keepdim);
}

}  // namespace inlay
