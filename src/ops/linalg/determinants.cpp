// det and slogdet.
#include <array>

#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "inlay/linalg.h"
#include "ops/elementwise/absorbing.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/solvers.h"
#include "ops/scans/products.h"

namespace inlay {

using namespace core;

namespace {

Tensor per_matrix(const Tensor& numbers) { return numbers.unsqueeze(-1).unsqueeze(-1); }

// The cofactors, conjugated, with no division: the product of all singular values but one stays right where one is 0.
Tensor cofactors_by_svd(const Tensor& a) {
  const auto [u, s, vh] = linalg::svd(a);
  const Tensor phase = linalg::det(u.matmul(vh)).conj();
  return (u * products_of_others(s).unsqueeze(-2)).matmul(vh) * per_matrix(phase);
}

// The gradient of the determinant is itself times the inverse, unless it is 0. Finding that out makes a GPU wait.
Tensor cofactors(const Tensor& a, const Tensor& det) {
  const auto by_inverse = [](const Tensor& sound, const Tensor& its_det) {
    return solved(sound.adjoint(), identity_like(sound)) * per_matrix(its_det.conj());
  };
  const Tensor is_zero = det == 0;
  if (is_meta(a.device()) || !is_zero.any().item<bool>()) return by_inverse(a, det);
  Tensor out = by_inverse(where(per_matrix(is_zero), identity_like(a), a), det).clone();
  out[is_zero] = cofactors_by_svd(a[is_zero]);
  return out;
}

Tensor det_values(const Tensor& a) {
  const Unrecorded unrecorded;
  const Lu lu(a);
  const Tensor det = lu.pivots().prod(-1) * lu.sign_of_exchanges();
  return det.masked_fill((lu.pivots() == 0).any(-1) & ~lu.pivots().isnan().any(-1), 0);  // even if the others overflow
}

std::array<Tensor, 2> sign_and_log(const Tensor& a) {
  const Unrecorded unrecorded;
  const Lu lu(a);
  const Tensor sizes = lu.pivots().abs();
  const Tensor signs = is_complex(a.dtype()) ? absorbing_div(lu.pivots(), sizes) : lu.pivots().sign();
  return {signs.prod(-1) * lu.sign_of_exchanges() + 0, sizes.log().sum(-1)};  // the sum makes -0.0 plain 0
}

}  // namespace

Tensor linalg::det(const Tensor& a, Caller caller) {
  const Scope scope("det", caller);
  const Tensor square = checked_square(a);
  Tensor out = det_values(square);
  if (Record record{out, {square}}) {
    record([a = record.save(square), y = record.save(out)](Backward& b) {
      b.give(0, chain(per_matrix(b.grad()), cofactors(a.get(), b.result(y)).conj()));
    });
  }
  return narrowed(out, a);
}

Tensor::SignAndLog linalg::slogdet(const Tensor& a, Caller caller) {
  const Scope scope("slogdet", caller);
  const Tensor square = checked_square(a);
  const std::array<Tensor, 2> out = sign_and_log(square);
  if (JointRecord record{out, std::array{Input(square)}}) {
    record([a = record.save(square), sign = record.save(out[0])](Backward& b) {
      const Tensor matrices = a.get();
      Tensor factor = b.grad(1).defined() ? b.grad(1).to(matrices.dtype()) : zeros_like(sign.get());
      if (b.grad(0).defined() && is_complex(matrices.dtype())) {
        const Tensor turn = b.grad(0) * b.result(sign, 0).conj();
        factor = factor + (turn - turn.conj()) / 2;
      }
      b.give(0, chain(per_matrix(factor), solved(matrices.transpose(), identity_like(matrices))));
    });
  }
  return {narrowed(out[0], a), narrowed(out[1], a)};
}

}  // namespace inlay
