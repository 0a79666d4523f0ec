// The tangents of eigh and svd. That of a vector is NaN if its value is nearly tied with another. See Note [Ties].
#include <cmath>

#include "inlay/creation.h"
#include "ops/elementwise/absorbing.h"
#include "ops/linalg/matrices.h"
#include "ops/reduction/scaling.h"
#include "transforms/rules.h"

namespace inlay::core {
namespace {

// x[i][j] / (values[j] - values[i]) off the diagonal, and 0 on it.
Tensor over_gaps(const Tensor& x, const Tensor& values) {
  const Tensor row = values.unsqueeze(-2);
  const Tensor gaps = row - row.transpose();
  const Tensor is_diagonal = eye(values.size(-1), {bool_, values.device()});
  const Tensor is_tied = gaps.abs() <= largest_part(row, -1) * std::pow(epsilon_of(values.dtype()), 0.625);
  return (x / gaps.masked_fill(is_tied, 1)).masked_fill(is_tied, NAN).masked_fill(is_diagonal, 0);
}

Tensors tangents_of_eigh(const Tensors& results, const Tensor& change) {
  const Tensor v = widened(results[1]);
  const Tensor turned = v.adjoint().matmul((change + change.adjoint()) / 2).matmul(v);
  return {turned.diagonal(0, -2, -1).real().clone(), v.matmul(over_gaps(turned, widened(results[0])))};
}

// Of U, or of V, given how its vectors turn among themselves and where the change takes those of the other side. Any
// columns beyond those of the matrix depend on it in no definite way.
Tensor tangent_of_side(const Tensor& all, const Tensor& turn, const Tensor& image, const Tensor& s) {
  const int64_t count = s.size(-1);
  const Tensor vectors = all.narrow(-1, 0, count);
  Tensor tangent = vectors.matmul(turn);
  if (all.size(-2) > count)
    tangent = tangent + absorbing_div(image - vectors.matmul(vectors.adjoint().matmul(image)), s.unsqueeze(-2));
  if (all.size(-1) == count) return tangent;
  return cat({tangent, full_like(all.narrow(-1, count, all.size(-1) - count), NAN)}, -1);
}

Tensors tangents_of_svd(const Tensors& results, const Tensor& change) {
  const Tensor s = widened(results[1]);
  const Tensor all_of_u = widened(results[0]);
  const Tensor all_of_v = widened(results[2]).adjoint();
  const Tensor u = all_of_u.narrow(-1, 0, s.size(-1));
  const Tensor image = change.matmul(all_of_v.narrow(-1, 0, s.size(-1)));
  const Tensor turned = u.adjoint().matmul(image);
  const Tensor together = over_gaps(turned + turned.adjoint(), s) / 2;
  const Tensor apart = absorbing_div(turned - turned.adjoint(), s.unsqueeze(-1) + s.unsqueeze(-2)) / 2;
  return {tangent_of_side(all_of_u, together + apart, image, s), turned.diagonal(0, -2, -1).real().clone(),
          tangent_of_side(all_of_v, together - apart, change.adjoint().matmul(u), s).adjoint()};
}

}  // namespace

Tensors spectral_with_tangents(const Invocation& call, Level& level) {
  Tensors results = call(values_of(level, call.tensors()));
  const Tangent given = live_tangent_of(level, call.tensors()[0]);
  const Tensor change = widened(given.change);
  const Tensors tangents = call.name() == "eigh" ? tangents_of_eigh(results, change) : tangents_of_svd(results, change);
  // The results of a matrix are live if any of its elements is.
  const Tensor live = given.live.defined() ? given.live.expand(change.shape()).any({-2, -1}, true) : Tensor();
  for (size_t i = 0; i < results.size(); ++i) {
    const bool are_values = live.defined() && results[i].dim() < live.dim();
    results[i] = dual_result(level, results[i], {tangents[i], are_values ? live.squeeze(-1) : live});
  }
  return results;
}

}  // namespace inlay::core
