// det and slogdet. A determinant is a polynomial, so it has derivatives at every matrix. The first two are ops here,
// which divide by nothing that may be 0. All are symmetric in their directions, and none conjugates.
#include <array>
#include <cmath>

#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/solvers.h"

namespace inlay {

using namespace core;

namespace {

Tensor per_matrix(const Tensor& numbers) { return numbers.unsqueeze(-1).unsqueeze(-1); }
Tensor is_zero_matrix(const Tensor& a) { return (a == 0).all({-2, -1}, true); }

// values * 2^exponents, which may be beyond float64.
struct Unbounded {
  Tensor values;
  Tensor exponents;
};

// Along the last axis.
Unbounded unbounded_product(const Tensor& given) {
  const Tensor factors = in_double(given);
  const Tensor steps = steadying_exponents(factors);
  return {times_power_of_two(factors, -steps).prod(-1), steps.sum(-1)};
}

// Adding 0 makes -0.0 plain 0.
Tensor determinant_of(const Lu& lu) {
  const Tensor factors = lu.factors_of_determinant();
  const Tensor sizes = factors.abs();
  const double reach = std::exp2(1000.0 / static_cast<double>(factors.size(-1)));  // prod carries float64
  if (is_known_within(sizes + (sizes == 0), 1 / reach, reach)) return factors.prod(-1) * lu.sign_of_exchanges() + 0;
  const auto [values, exponents] = unbounded_product(factors);
  return times_power_of_two(values * lu.sign_of_exchanges() + 0, exponents).to(factors.dtype());
}

// Matrices in float64, with each row and then each column divided by a power of two near its largest element. The
// determinant is linear in each, so its derivatives are those of these, scaled.
class Balanced {
 public:
  // A derivative of order k has terms that lack k rows. So the k smallest get one scale, or rounding in the terms that
  // lack the very smallest would drown the rest.
  Balanced(const Tensor& a, int order) {
    constexpr double exponent_of_zero = -1e6;
    const auto scales = [&](const Tensor& exponents, int along, int across) {
      const Tensor largest = exponents.amax(along, true).clamp_min(exponent_of_zero);
      return largest.maximum(largest.kthvalue(order, across, true).values);
    };
    const Tensor own = exponents_of(a);
    const Tensor rows = scales(own, -1, -2);
    const Tensor columns = scales(own - rows, -2, -1);
    exponents_ = rows + columns;
    total_ = rows.sum(-2, true) + columns.sum(-1, true);
    // A NaN or an infinity has made the total NaN, and so every result.
    const Tensor scaled = times_power_of_two(in_double(a), -exponents_);
    matrices_ = scaled.where(scaled.isfinite(), 0);
  }

  const Tensor& matrices() const { return matrices_; }
  // A change of the original matrices, as one of these.
  Unbounded direction(const Tensor& change) const {
    const Tensor largest = (exponents_of(change) - exponents_).amax({-2, -1}, true);
    return {times_power_of_two(in_double(change), -exponents_ - largest), largest};
  }
  // A gradient for these, as one for the original matrices.
  Tensor restored(const Unbounded& gradient) const {
    return times_power_of_two(gradient.values, gradient.exponents + total_ - exponents_);
  }

 private:
  static Tensor exponents_of(const Tensor& x) { return in_double(x).abs().log2().floor(); }

  Tensor matrices_;
  Tensor exponents_;
  Tensor total_;
};

// Matrices as diagonal ones, by their singular vectors.
class Diagonalized {
 public:
  explicit Diagonalized(const Tensor& a) : of_(linalg::svd(a)) {}

  Unbounded cofactors() const { return restored(over_each(1).diag_embed(), 1); }

  Unbounded change_of_cofactors(const Tensor& change) const {
    const Tensor turned = of_.u.adjoint().matmul(change).matmul(of_.vh.adjoint());
    const Tensor above = (over_each(2).unsqueeze(-1) * over_each(1).unsqueeze(-2)).triu(1);
    const Tensor without_two = above + above.transpose();
    const Tensor diagonal = (without_two * turned.diagonal(0, -2, -1).unsqueeze(-2)).sum(-1);
    return restored(diagonal.diag_embed() - without_two * turned.transpose(), 2);
  }

 private:
  // The k-th smallest singular value over each. With these, a product of all but any k is a fraction of the product of
  // all but the smallest k.
  Tensor over_each(int k) const {
    const Tensor small = of_.s.narrow(-1, -k, 1);
    return where(of_.s == small, 1, small / of_.s);
  }
  Unbounded restored(const Tensor& fractions, int k) const {
    const auto [largest, exponents] = unbounded_product(of_.s.narrow(-1, 0, of_.s.size(-1) - k));
    const Tensor phase = determinant_of(Lu(of_.u.matmul(of_.vh)));
    const Tensor values = of_.u.conj().matmul(fractions.to(of_.u.dtype())).matmul(of_.vh.conj());
    return {values * per_matrix(largest * phase), per_matrix(exponents)};
  }

  linalg::SVD of_;
};

// The determinant times the inverse. If both come from one factorisation, a pivot that is all rounding error cancels
// between them. Only one that is 0, or nearly, needs the singular vectors; finding that out makes a GPU wait.
Tensor cofactor_values(const Tensor& a) {
  const Unrecorded unrecorded;
  if (a.numel() == 0 || is_meta(a.device())) return empty_like(a);
  if (can_peek(a)) {
    const Lu lu(a);
    const Tensor det = determinant_of(lu);
    if (is_known_moderate(det.abs())) {
      Tensor plain = lu.transposed_inverse() * per_matrix(det);
      if (is_known_clear(~plain.isfinite())) return plain;
    }
  }
  const Balanced balanced(a, 1);
  const Lu lu(balanced.matrices());
  const Unbounded det = unbounded_product(lu.factors_of_determinant());
  Unbounded found = {lu.transposed_inverse() * per_matrix(det.values * lu.sign_of_exchanges()),
                     per_matrix(det.exponents)};
  const Tensor has_failed = ~found.values.isfinite().all({-2, -1});
  if (has_failed.any().item<bool>()) {
    const Unbounded again = Diagonalized(balanced.matrices()[has_failed]).cofactors();
    found.values[has_failed] = again.values;
    found.exponents[has_failed] = again.exponents;
  }
  return balanced.restored(found).to(a.dtype());
}

Tensor change_of_cofactor_values(const Tensor& a, const Tensor& change) {
  const Unrecorded unrecorded;
  if (a.numel() == 0 || a.size(-1) == 1) return zeros_like(a);
  const Balanced balanced(a, 2);
  const Unbounded direction = balanced.direction(change);
  const auto [values, exponents] = Diagonalized(balanced.matrices()).change_of_cofactors(direction.values);
  const Tensor found = balanced.restored({values, exponents + direction.exponents});
  return found.masked_fill(is_zero_matrix(change), 0).to(a.dtype());
}

// By way of the inverse, whose terms cancel near a singular matrix. So there it is NaN.
Tensor third_derivative(const Tensor& given, const Tensor& first, const Tensor& second) {
  if (given.numel() == 0 || given.size(-1) < 3) return zeros_like(given);
  const Tensor is_doubtful = [&] {
    const Unrecorded unrecorded;
    const Tensor s = linalg::svdvals(in_double(given).where(given.isfinite().all({-2, -1}, true), 0));
    const Tensor is_in_range = s.log2().sum(-1).abs() < 500;
    return ~per_matrix((s.select(-1, -1) > s.select(-1, 0) * 0x1p-12) & is_in_range);
  }();
  const Tensor a = in_double(where(is_doubtful, identity_like(given), given));
  const auto trace = [](const Tensor& m) { return per_matrix(m.diagonal(0, -2, -1).sum(-1)); };
  const Tensor inverse = solved(a, identity_like(a));
  const Tensor p = inverse.matmul(in_double(first));
  const Tensor q = inverse.matmul(in_double(second));
  const Tensor pq = p.matmul(q);
  const Tensor factor =
      (trace(p) * trace(q) - trace(pq)) * identity_like(a) - trace(q) * p - trace(p) * q + pq + q.matmul(p);
  const Tensor found = factor.matmul(inverse).transpose() * per_matrix(linalg::det(a));
  const Tensor is_wanted = ~is_zero_matrix(first) & ~is_zero_matrix(second);
  return unknown_where(with_unknown_slope_where(found, is_doubtful), is_doubtful & is_wanted);
}

Tensor change_of_cofactors(const Tensor& a, const Tensor& change) {
  Tensor out = change_of_cofactor_values(a, change);
  if (Record record{out, {a, change}}) {
    record([a = record.save(a), change = record.save(change)](Backward& b) {
      if (b.wants(0)) b.give(0, third_derivative(a.get(), change.get(), b.grad().conj()).conj());
      if (b.wants(1)) b.give(1, change_of_cofactors(a.get(), b.grad().conj()).conj());
    });
  }
  return out;
}

Tensor cofactors(const Tensor& a) {
  Tensor out = cofactor_values(a);
  if (Record record{out, {a}})
    record([a = record.save(a)](Backward& b) { b.give(0, change_of_cofactors(a.get(), b.grad().conj()).conj()); });
  return out;
}

Tensor det_values(const Tensor& a) {
  const Unrecorded unrecorded;
  return determinant_of(Lu(a));
}

std::array<Tensor, 2> sign_and_log(const Tensor& a) {
  const Unrecorded unrecorded;
  const Lu lu(a);
  const Tensor factors = lu.factors_of_determinant();
  const Tensor sizes = factors.abs();
  const Tensor signs = is_complex(a.dtype()) ? factors / sizes.masked_fill(sizes == 0, 1)
                                             : factors.sign().masked_fill(sizes.isnan(), NAN);
  return {signs.prod(-1) * lu.sign_of_exchanges() + 0, sizes.log().sum(-1)};  // the sum makes -0.0 plain 0
}

}  // namespace

Tensor core::op_det(const Tensor& a) {
  const Tensor square = checked_square(a);
  Tensor out = det_values(square);
  if (Record record{out, {square}})
    record([a = record.save(square)](Backward& b) { b.give(0, chain(per_matrix(b.grad()), cofactors(a.get()))); });
  return narrowed(out, a);
}

SignAndLog core::op_slogdet(const Tensor& a) {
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
      // Not the inverse of the transpose, whose pivots may be tiny where those of the result were 0.
      b.give(0, chain(per_matrix(factor), solved(matrices, identity_like(matrices)).transpose()));
    });
  }
  return {narrowed(out[0], a), narrowed(with_poles_where(out[1], out[1] == -INFINITY), a)};
}

}  // namespace inlay
