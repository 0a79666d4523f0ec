// Eigenvalues of Hermitian matrices, and singular values. For their gradients where two are equal, see Note [Ties].
#include <array>

#include "ops/declarations.h"
#include "ops/linalg/matrices.h"
#include "ops/linalg/ties.h"

namespace inlay {

using namespace core;

namespace {

constexpr const char* unconverged = "the iteration did not converge for matrix {}";

// Of the lower triangle.
std::array<Tensor, 2> eigen_values(const Tensor& a, bool wants_vectors) {
  const Unrecorded unrecorded;
  const ColumnMajor vectors(only_finite(a.tril()));
  const Tensor values = list_for(a, a.size(-1), real_dtype(a.dtype()));
  const Tensor failures = list_for(a, 1, int32);
  if (!vectors.is_empty())
    vectors.kernels().eigh(vectors, view_of(values).data, wants_vectors, view_of(failures).as<int>());
  require_none(failures != 0, unconverged);
  return {values, wants_vectors ? vectors.row_major() : Tensor()};
}

void eigh_rule(Backward& b, const Tensor& values, const Tensor& v) {
  if (!b.grad(1).defined()) {
    b.give(0, (v * b.grad(0).unsqueeze(-2)).matmul(v.adjoint()));
    return;
  }
  Ties ties(values, b.grad(0), b.grad(1), {});
  const Tensor turn = v.adjoint().matmul(b.grad(1));
  Tensor middle = ties.over_differences(turn - turn.adjoint()) / 2;
  if (b.grad(0).defined()) middle = middle + b.grad(0).diag_embed();
  b.give(0, ties.judged(v.matmul(middle).matmul(v.adjoint())));
}

linalg::Eigenpairs eigenpairs(const Tensor& given, std::optional<std::string_view> triangle, bool wants_vectors) {
  if (triangle && triangle != "L" && triangle != "U") fail(R"(the triangle must be "L" or "U", not "{}")", *triangle);
  const Tensor a = triangle == "U" ? checked_square(given).adjoint() : checked_square(given);
  const bool needs_vectors = wants_vectors || (thread_state.grad && a.requires_grad());
  if (needs_vectors) require_room_for_eigenvectors(a);
  if (!triangle) {
    require_mirror_or_zero(a, given.dtype(),
                           R"(matrix {} is not symmetric or Hermitian; use eig, or name the triangle, "L" or "U")");
  }
  if (!needs_vectors) return {narrowed(eigen_values(a, false)[0], given), {}};

  const std::array<Tensor, 2> out = eigen_values(a, true);
  if (JointRecord record{out, std::array{Input(a)}}) {
    record([values = record.save(out[0]), vectors = record.save(out[1])](Backward& b) {
      eigh_rule(b, b.result(values, 0), b.result(vectors, 1));
    });
  }
  return {narrowed(out[0], given), narrowed(out[1], given)};
}

enum class Vectors { none, reduced, full };

// For matrices that are not wide.
std::array<Tensor, 3> svd_values(const Tensor& a, Vectors vectors) {
  const Unrecorded unrecorded;
  const int64_t rows = a.size(-2);
  const int64_t side = a.size(-1);
  if (vectors != Vectors::none) require_room_for_singular_vectors(a, rows);
  const ColumnMajor work(only_finite(a));
  const Tensor values = list_for(a, side, real_dtype(a.dtype()));
  const Tensor failures = list_for(a, 1, int32);
  const auto run = [&](const kernels::Matrices* u, const kernels::Matrices* vh) {
    if (!work.is_empty()) work.kernels().svd(work, view_of(values).data, u, vh, view_of(failures).as<int>());
    require_none(failures != 0, unconverged);
  };
  if (vectors == Vectors::none) {
    run(nullptr, nullptr);
    return {Tensor(), values, Tensor()};
  }
  const ColumnMajor u(batch_of(a), rows, vectors == Vectors::full ? rows : side, a);
  const ColumnMajor vh(batch_of(a), side, side, a);
  if (side == 0 && vectors == Vectors::full) u.view().copy_(identity_like(u.view()));
  const kernels::Matrices both[] = {u, vh};
  run(&both[0], &both[1]);
  return {u.row_major(), values, vh.row_major()};
}

void svd_rule(Backward& b, const Tensor& all_of_u, const Tensor& s, const Tensor& vh) {
  const Tensor u = all_of_u.narrow(-1, 0, s.size(-1));
  if (!b.grad(0).defined() && !b.grad(2).defined()) {
    b.give(0, (u * b.grad(1).unsqueeze(-2)).matmul(vh));
    return;
  }
  const Tensor for_u = b.grad(0).defined() ? b.grad(0).narrow(-1, 0, s.size(-1)) : zeros_like(u);
  const Tensor for_vh = b.grad(2).defined() ? b.grad(2) : zeros_like(vh);
  const Tensor u_turn = u.adjoint().matmul(for_u);
  const Tensor v_turn = vh.matmul(for_vh.adjoint());
  const Tensor left = u_turn - u_turn.adjoint();
  const Tensor right = v_turn - v_turn.adjoint();

  Ties ties(s, b.grad(1), for_u, for_vh.transpose());
  const bool has_both = b.grad(0).defined() && b.grad(2).defined();
  const Tensor by_sums = ties.over_sums(left - right, has_both && is_complex(u.dtype()));
  Tensor middle = (ties.over_differences(left + right) + by_sums) / 2;
  if (b.grad(1).defined()) middle = middle + b.grad(1).diag_embed();
  Tensor before_vh = u.matmul(middle);
  if (b.grad(0).defined() && u.size(-2) > u.size(-1)) {
    before_vh = before_vh + ties.over_values(for_u - u.matmul(u_turn));
    // Any columns of U beyond those of the matrix depend on it in no definite way.
    ties.spoil_where(b.grad(0).narrow(-1, u.size(-1), all_of_u.size(-1) - u.size(-1)) != 0);
  }
  b.give(0, ties.judged(before_vh.matmul(vh)));
}

linalg::SVD decomposed(const Tensor& a, Vectors vectors) {
  if (a.size(-2) < a.size(-1)) {
    const auto [v, s, ut] = decomposed(a.transpose(), vectors);
    if (!v.defined()) return {{}, s, {}};
    return {ut.transpose().contiguous(), s, v.transpose().contiguous()};
  }
  if (vectors == Vectors::none && !(thread_state.grad && a.requires_grad())) return {{}, svd_values(a, vectors)[1], {}};
  const std::array<Tensor, 3> out = svd_values(a, vectors == Vectors::full ? vectors : Vectors::reduced);
  if (JointRecord record{out, std::array{Input(a)}}) {
    record([u = record.save(out[0]), s = record.save(out[1]), vh = record.save(out[2])](Backward& b) {
      svd_rule(b, b.result(u, 0), b.result(s, 1), b.result(vh, 2));
    });
  }
  return {out[0], out[1], out[2]};
}

}  // namespace

linalg::Eigenpairs core::op_linalg_eigh(const Tensor& a, const std::optional<std::string_view>& triangle) {
  return eigenpairs(a, triangle, true);
}

Tensor core::op_linalg_eigvalsh(const Tensor& a, const std::optional<std::string_view>& triangle) {
  return eigenpairs(a, triangle, false).eigenvalues;
}

linalg::SVD core::op_linalg_svd(const Tensor& a, bool full_matrices) {
  const auto [u, s, vh] = decomposed(checked_matrices(a), full_matrices ? Vectors::full : Vectors::reduced);
  return {narrowed(u, a), narrowed(s, a), narrowed(vh, a)};
}

Tensor core::op_linalg_svdvals(const Tensor& a) {
  return narrowed(decomposed(checked_matrices(a), Vectors::none).s, a);
}

}  // namespace inlay
