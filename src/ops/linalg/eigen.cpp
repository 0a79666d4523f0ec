// Eigenvalues of any square matrix.
#include <array>

#include "ops/linalg/solvers.h"

namespace inlay {

using namespace core;

namespace {

std::array<Tensor, 2> eig_values(const Tensor& a, bool wants_vectors) {
  const Unrecorded unrecorded;
  const ColumnMajor work(only_finite(a));
  const Tensor values = list_for(a, a.size(-1), complex_dtype(a.dtype()));
  const int64_t side = wants_vectors ? a.size(-1) : 0;
  const ColumnMajor vectors(batch_of(a), side, side, values);
  const Tensor failures = list_for(a, 1, int32);
  if (work.is_empty() || !traits_of(a).has_data) return {values, vectors.row_major()};

  const kernels::Matrices wanted = vectors;
  if (!work.kernels().eig(work, view_of(values).data, wants_vectors ? &wanted : nullptr, view_of(failures).as<int>())) {
    const auto [values_on_cpu, vectors_on_cpu] = eig_values(a.to(Device()), wants_vectors);
    return {values_on_cpu.to(a.device()), vectors_on_cpu.to(a.device())};
  }
  require_none(failures != 0, "the iteration did not converge for matrix {}");
  return {values, vectors.row_major()};
}

// A vector's phase is chosen so that its largest element is real. This adds the pull that comes through that choice,
// which leaves none on the phase itself.
Tensor through_phases(const Tensor& for_vectors, const Tensor& v) {
  const Tensor anchors = v.detach().abs().where(v.imag() == 0, 0).argmax(-2, true);
  const Tensor is_anchor = counting(v.size(-1), v).unsqueeze(1) == anchors;
  const Tensor pulls = (v.conj() * for_vectors).sum(-2, true);
  const Tensor on_phases = (pulls - pulls.conj()) / 2;
  return for_vectors - (on_phases / v.take_along_dim(anchors, -2).real()).where(is_anchor, 0);
}

void eig_rule(Backward& b, const Tensor& values, const Tensor& v) {
  if (v.numel() == 0) return b.give(0, zeros_like(v, {b.dtype_of(0)}));
  const double epsilon = epsilon_of(v.dtype());
  const Tensor is_diagonal = eye(v.size(-1), {bool_, v.device()});
  const Tensor gaps = values.unsqueeze(-2) - values.unsqueeze(-1);
  const Tensor widths = gaps.detach().abs().masked_fill(is_diagonal, INFINITY);
  const Tensor largest = largest_part(values, -1).unsqueeze(-1);
  const Tensor duals = solved(v, identity_like(v));

  // Near a defective matrix, rounding moves a value as far as its neighbour, and its slope is then unknown.
  const Tensor conditions = duals.detach().norm(2, -1).unsqueeze(-2);
  const Tensor is_defective =
      (conditions > std::pow(epsilon, -0.25)) & (16 * epsilon * conditions * largest >= widths.amin(-2, true));
  const Tensor for_values = b.grad(0).defined() ? b.grad(0) : zeros_like(values);
  Tensor is_unknown = is_defective & (for_values != 0).unsqueeze(-2);
  Tensor middle = for_values.diag_embed();
  if (b.grad(1).defined()) {
    // See Note [Ties].
    const Tensor is_tied = widths <= largest * std::pow(epsilon, 0.75);
    is_unknown = is_unknown | ((is_tied | is_defective) & (b.grad(1) != 0).any(-2, true));
    const Tensor pulls = through_phases(b.grad(1), v);
    const Tensor across = pulls - v * (v.conj() * pulls).sum(-2, true).real();  // the length stays 1
    const Tensor is_left_out = is_tied | is_diagonal;
    middle =
        middle + (v.adjoint().matmul(across) / gaps.conj().masked_fill(is_left_out, 1)).masked_fill(is_left_out, 0);
  }
  const Tensor pulled = finite_if_masked(duals, middle, -1).adjoint().matmul(middle).matmul(v.adjoint());
  const Tensor gradient = unknown_where(pulled, is_unknown.any({-2, -1}, true));
  b.give(0, is_complex(b.dtype_of(0)) ? gradient : gradient.real());
}

linalg::Eigenpairs general_eigenpairs(const Tensor& given, bool wants_vectors) {
  const Tensor a = checked_square(given);
  const std::array<Tensor, 2> out = eig_values(a, wants_vectors || (thread_state.grad && a.requires_grad()));
  if (JointRecord record{out, std::array{Input(a)}}) {
    record([values = record.save(out[0]), vectors = record.save(out[1])](Backward& b) {
      eig_rule(b, b.result(values, 0), b.result(vectors, 1));
    });
  }
  return {out[0], out[1]};
}

}  // namespace

linalg::Eigenpairs core::op_linalg_eig(const Tensor& a) { return general_eigenpairs(a, true); }

Tensor core::op_linalg_eigvals(const Tensor& a) { return general_eigenpairs(a, false).eigenvalues; }

}  // namespace inlay
