// Products of vectors, distances between them, and matmul under its other names.
#include <algorithm>
#include <cmath>

#include "inlay/array.h"
#include "inlay/creation.h"
#include "inlay/index.h"
#include "inlay/linalg.h"
#include "inlay/nn.h"
#include "ops/composing.h"

namespace inlay {

using namespace core;

namespace {

Tensor product_of_ranks(const char* name, const Tensor& a, int64_t a_rank, const Tensor& b, int64_t b_rank,
                        Caller caller) {
  const Scope scope(name, caller);
  if (a.dim() != a_rank || b.dim() != b_rank || (a_rank == 3 && a.size(0) != b.size(0)))
    fail("takes tensors of {} and {} axes that do not broadcast, not {} and {}; use matmul", a_rank, b_rank, a.shape(),
         b.shape());
  return matmul(a, b);
}

// Fusion keeps the differences out of memory.
Tensor exact_distances(const Tensor& a, const Tensor& b, double p) {
  return (a.unsqueeze(-2) - b.unsqueeze(-3)).norm(p, -1);
}

// |a|^2 + |b|^2 - 2ab is one matrix product, but cancels for rows that are close. So those are done again, exactly.
// Both are [batch, rows, length].
Tensor euclidean_distances(const Tensor& a, const Tensor& b) {
  const Tensor centre = a.detach().mean(1, true);
  const Tensor left = a - centre;
  const Tensor right = b - centre;
  const Tensor left_squares = (left * left).sum(2, true);
  const Tensor right_squares = (right * right).sum(2, true);
  const bool is_float32 = a.dtype() == float32;
  const double largest_sound = is_float32 ? 0x1p120 : 0x1p1016;
  if (!(cat({left_squares, right_squares}, 1) < largest_sound).all().item<bool>()) return exact_distances(a, b, 2);
  const Tensor squares = matmul(cat({left * -2, left_squares, ones_like(left_squares)}, 2),
                                cat({right, ones_like(right_squares), right_squares}, 2).transpose());

  // Above this, the two squares that cancel are at most 26 times what they leave.
  const double smallest_sound = is_float32 ? 0x1p-100 : 0x1p-960;
  const Tensor close = (squares <= left_squares.detach() / 8 + smallest_sound).nonzero();
  if (close.size(0) > squares.numel() / 8) return exact_distances(a, b, 2);
  const std::vector<Tensor> at = close.unbind(1);
  const Tensor exact = (a[{at[0], at[1]}] - b[{at[0], at[2]}]).norm(2, -1);
  return squares.sqrt_().index_put_({at[0], at[1], at[2]}, exact);
}

}  // namespace

namespace detail::methods {

Tensor Products::matmul(const Tensor& other, Caller caller) const { return inlay::matmul(self(this), other, caller); }
Tensor Products::dot(const Tensor& other, Caller caller) const {
  return product_of_ranks("dot", self(this), 1, other, 1, caller);
}
Tensor Products::mv(const Tensor& other, Caller caller) const {
  return product_of_ranks("mv", self(this), 2, other, 1, caller);
}
Tensor Products::mm(const Tensor& other, Caller caller) const {
  return product_of_ranks("mm", self(this), 2, other, 2, caller);
}
Tensor Products::bmm(const Tensor& other, Caller caller) const {
  return product_of_ranks("bmm", self(this), 3, other, 3, caller);
}
Tensor Products::outer(const Tensor& other, Caller caller) const { return inlay::outer(self(this), other, caller); }

Tensor Products::cross(const Tensor& other, std::optional<int64_t> axis, Caller caller) const {
  const Scope scope("cross", caller);
  const Shape shape = self(this).shape();
  const auto* first_of_three = std::ranges::find(shape, 3);
  return linalg::cross(self(this), other,
                       axis.value_or(first_of_three != shape.end() ? first_of_three - shape.begin() : -1));
}

Tensor Products::adjoint(Caller caller) const {
  const Scope scope("adjoint", caller);
  return self(this).conj().transpose();
}

}  // namespace detail::methods

Tensor outer(const Tensor& a, const Tensor& b, Caller caller) {
  const Scope scope("outer", caller);
  if (a.dim() != 1 || b.dim() != 1) fail("takes two vectors, but the shapes are {} and {}", a.shape(), b.shape());
  return a.unsqueeze(1) * b;
}

Tensor cdist(const Tensor& a, const Tensor& b, double p, Caller caller) {
  return composed("cdist", caller, {&a, &b}, [&] {
    if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1))
      fail("takes two matrices whose rows are as long, but the shapes are {} and {}", a.shape(), b.shape());
    if (!(p >= 0)) fail("the order cannot be negative, but is {}", p);
    require_floating(a, "the tensors");
    require_floating(b, "the tensors");
    const DType dtype = promote_types(a.dtype(), b.dtype());
    const Tensor left = a.to(computed(dtype));
    const Tensor right = b.to(computed(dtype));
    constexpr int64_t many = 16;
    const bool suits_a_product =
        p == 2 && is_cpu(a.device()) && std::min(a.size(-2), b.size(-2)) >= many && a.size(-1) > 1;
    if (!suits_a_product) return exact_distances(left, right, p).to(dtype);  // on a GPU the other way would wait

    const auto batch_of = [](const Tensor& t) { return subshape(t.shape(), 0, impl(t).rank() - 2); };
    const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
    const auto flat = [&](const Tensor& t) {
      return t.expand(joined(batch, {t.size(-2), t.size(-1)})).reshape({product(batch), t.size(-2), t.size(-1)});
    };
    return euclidean_distances(flat(left), flat(right)).reshape(joined(batch, {a.size(-2), b.size(-2)})).to(dtype);
  });
}

Tensor linalg::cross(const Tensor& a, const Tensor& b, int64_t axis, Caller caller) {
  const Scope scope("cross", caller);
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  const int64_t from_end = wrap_axis(axis, rank_of(shape)) - std::max(rank_of(shape), 1);
  const auto has_three = [&](const Tensor& t) { return t.dim() >= -from_end && t.size(from_end) == 3; };
  if (!has_three(a) || !has_three(b)) fail("axis {} must have size 3 in both {} and {}", axis, a.shape(), b.shape());
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const std::vector<Tensor> u = widened(a).unbind(from_end);
  const std::vector<Tensor> v = widened(b).unbind(from_end);
  Tensor out = empty(shape, {dtype, a.device()});
  for (int k = 0; k < 3; ++k)
    assign_result(out.select(from_end, k), u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3]);
  return out;
}

Tensor linalg::vecdot(const Tensor& a, const Tensor& b, int64_t axis, Caller caller) {
  const Scope scope("vecdot", caller);
  return (widened(a).conj() * widened(b)).sum(axis).to(promote_types(a.dtype(), b.dtype()));
}

}  // namespace inlay
