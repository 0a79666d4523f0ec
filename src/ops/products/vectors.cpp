// Products of vectors, distances between them, and matmul under its other names.
#include <algorithm>
#include <cmath>

#include "inlay/index.h"
#include "ops/composing.h"
#include "ops/declarations.h"
#include "ops/recomputing.h"

namespace inlay {

using namespace core;

namespace {

Tensor product_of_ranks(const Tensor& a, int64_t a_rank, const Tensor& b, int64_t b_rank) {
  if (a.dim() != a_rank || b.dim() != b_rank || (a_rank == 3 && a.size(0) != b.size(0)))
    fail("takes tensors of {} and {} axes that do not broadcast, not {} and {}; use matmul", a_rank, b_rank, a.shape(),
         b.shape());
  return matmul(a, b);
}

// How many differences are taken at once. Each such block is computed again for its gradient, so that none is kept.
int64_t most_differences(const Tensor& a, const Tensor& b, int64_t distances) {
  return std::max({int64_t{1} << 20, a.numel(), b.numel(), distances});
}

// Of rows that broadcast to out's shape, and have one axis more. It halves the longest axis until the block is small.
void fill_with_distances(const Tensor& out, const Tensor& a, const Tensor& b, double p, int64_t most) {
  if (out.numel() <= most / a.size(-1)) {
    const auto distances = [p](const Tensors& rows) { return (rows[0] - rows[1]).norm(p, -1); };
    out.copy_(recomputed(distances, {a, b}, Reads::only_inputs));
    return;
  }
  const Shape shape = out.shape();
  const int64_t axis = std::ranges::max_element(shape) - shape.begin();
  const int64_t half = shape[axis] / 2;
  for (const auto& range : {std::pair(int64_t{0}, half), std::pair(half, shape[axis] - half)}) {
    const auto part = [&](const Tensor& t) {
      return t.size(axis) == 1 ? t : t.narrow(axis, range.first, range.second);
    };
    fill_with_distances(part(out), part(a), part(b), p, most);
  }
}

Tensor exact_distances(const Tensor& a, const Tensor& b, double p) {
  const Tensor left = a.unsqueeze(-2);
  const Tensor right = b.unsqueeze(-3);
  const Shape all = broadcast_shapes(left.shape(), right.shape());
  const Shape shape = subshape(all, 0, rank_of(all) - 1);
  const int64_t count = checked_numel(shape, a.dtype());
  const int64_t most = most_differences(a, b, count);
  const bool is_one_block = is_meta(a.device()) || a.size(-1) == 0 || count <= most / a.size(-1);
  if (is_one_block) return (left - right).norm(p, -1);
  const auto lined_up = [&](const Tensor& t) { return t.reshape(padded_to(t.shape(), rank_of(all))); };
  Tensor out = empty(shape, {a.dtype(), a.device()});
  fill_with_distances(out, lined_up(left), lined_up(right), p, most);
  return out;
}

// The pairs are rows of three indices: into the batch, the rows of a, and those of b.
Tensor distances_of_pairs(const Tensor& a, const Tensor& b, const Tensor& pairs, int64_t most) {
  const auto distances = [](const Tensors& given) {
    const Tensors at = given[2].unbind(1);
    return (given[0][{at[0], at[1]}] - given[1][{at[0], at[2]}]).norm(2, -1);
  };
  const int64_t at_once = most / a.size(-1);
  if (pairs.size(0) <= at_once) return distances({a, b, pairs});
  Tensors blocks;
  for (const Tensor& block : pairs.split(at_once))
    blocks.push_back(recomputed(distances, {a, b, block}, Reads::only_inputs));
  return cat(blocks);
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
  const Tensor exact = distances_of_pairs(a, b, close, most_differences(a, b, squares.numel()));
  return squares.sqrt_().index_put_({at[0], at[1], at[2]}, exact);
}

}  // namespace

Tensor core::op_dot(const Tensor& x, const Tensor& other) { return product_of_ranks(x, 1, other, 1); }
Tensor core::op_mv(const Tensor& x, const Tensor& other) { return product_of_ranks(x, 2, other, 1); }
Tensor core::op_mm(const Tensor& x, const Tensor& other) { return product_of_ranks(x, 2, other, 2); }
Tensor core::op_bmm(const Tensor& x, const Tensor& other) { return product_of_ranks(x, 3, other, 3); }

Tensor core::op_cross(const Tensor& x, const Tensor& other, std::optional<int64_t> axis) {
  const Shape shape = x.shape();
  const auto* first_of_three = std::ranges::find(shape, 3);
  return linalg::cross(x, other, axis.value_or(first_of_three != shape.end() ? first_of_three - shape.begin() : -1));
}

Tensor core::op_outer(const Tensor& a, const Tensor& b) {
  if (a.dim() != 1 || b.dim() != 1) fail("takes two vectors, but the shapes are {} and {}", a.shape(), b.shape());
  return a.unsqueeze(1) * b;
}

Tensor core::op_cdist(const Tensor& a, const Tensor& b, double p) {
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1))
    fail("takes two matrices whose rows are as long, but the shapes are {} and {}", a.shape(), b.shape());
  if (!(p >= 0)) fail("the order cannot be negative, but is {}", p);
  require_floating(a, "the tensors");
  require_floating(b, "the tensors");
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const Tensor left = a.to(computed(dtype));
  const Tensor right = b.to(computed(dtype));
  const auto batch_of = [](const Tensor& t) { return subshape(t.shape(), 0, impl(t).rank() - 2); };
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  // The product copies rows that broadcast, and on a GPU it would wait.
  const int64_t count = checked_numel(joined(batch, {a.size(-2), b.size(-2)}), dtype);
  const int64_t rows = product(batch) * std::max(a.size(-2), b.size(-2));
  constexpr int64_t many = 16;
  const bool suits_a_product = p == 2 && traits_of(a).runs_at_once && std::min(a.size(-2), b.size(-2)) >= many &&
                               a.size(-1) > 1 && rows <= most_differences(a, b, count) / a.size(-1) * 4;
  if (!suits_a_product) return exact_distances(left, right, p).to(dtype);

  const auto flat = [&](const Tensor& t) {
    return t.expand(joined(batch, {t.size(-2), t.size(-1)})).reshape({product(batch), t.size(-2), t.size(-1)});
  };
  return euclidean_distances(flat(left), flat(right)).reshape(joined(batch, {a.size(-2), b.size(-2)})).to(dtype);
}

Tensor core::op_linalg_vecdot(const Tensor& a, const Tensor& b, int64_t axis) {
  const int rank = std::max({impl(a).rank(), impl(b).rank(), 1});
  const int along = wrap_axis(axis, rank);
  if (padded_to(a.shape(), rank)[along] != padded_to(b.shape(), rank)[along])
    fail("axis {} must have the same size in {} and {}; it never broadcasts", axis, a.shape(), b.shape());
  return (widened(a).conj() * widened(b)).sum(axis).to(promote_types(a.dtype(), b.dtype()));
}

Tensor core::op_linalg_cross(const Tensor& a, const Tensor& b, int64_t axis) {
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

}  // namespace inlay
