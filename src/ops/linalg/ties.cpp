#include "ops/linalg/ties.h"

#include "inlay/creation.h"
#include "inlay/elementwise.h"

namespace inlay::core {
namespace {

// As a share of the gradient: 0.0025 in float32, and 1.3e-6 in float64. The estimates are bounds, some times too high.
double tolerable_error(DType dtype) { return std::pow(epsilon_of(dtype), 0.375); }

}  // namespace

Ties::Ties(const Tensor& values, const Tensor& for_values, const Tensor& for_vectors, const Tensor& for_other_vectors)
    : values_(values.unsqueeze(-2)),
      is_diagonal_(eye(values.size(-1), {bool_, values.device()})),
      largest_(largest_part(values_, -1)),
      error_(zeros_like(largest_)),
      error_of_slope_(error_) {
  const Unrecorded unrecorded;
  pulls_ = for_vectors.norm(2, -2, true);
  if (for_other_vectors.defined()) pulls_ = pulls_ + for_other_vectors.norm(2, -2, true);
  is_used_ = pulls_ != 0;
  // A function of the matrix does not pull on a vector at whose value it is 0, as the logarithm is at 1. It then shows
  // by its pull on the value, or by having no pull at all.
  if (for_values.defined()) is_used_ = is_used_ | (for_values.unsqueeze(-2) != 0) | ~is_used_.any();
}

Tensor Ties::over_differences(const Tensor& x) {
  // The phase of a complex vector is arbitrary, so a loss that depends on it has no gradient.
  if (is_complex(x.dtype()))
    spoil_where(x.detach().diagonal(0, -2, -1).abs().unsqueeze(-2) > largest_part(pulls_, -1) / 100);
  return over_pairs(x, values_ - values_.transpose());
}

Tensor Ties::over_sums(const Tensor& x, bool has_diagonal) {
  const Tensor sums = values_ + values_.transpose();
  if (has_diagonal) return over(x, sums, pulls_ + pulls_.transpose(), is_used_ | is_used_.transpose());
  return over_pairs(x, sums.masked_fill(is_diagonal_, 0));
}

Tensor Ties::over_values(const Tensor& x) { return over(x, values_, pulls_, is_used_); }

void Ties::spoil_where(const Tensor& mask) { error_ = error_.masked_fill(mask.any({-2, -1}, true), INFINITY); }

Tensor Ties::judged(const Tensor& gradient) const {
  const Tensor allowed = gradient.detach().norm(2, {-2, -1}, true) * tolerable_error(gradient.dtype());
  return unknown_where(with_unknown_slope_where(gradient, error_of_slope_ > allowed), error_ > allowed);
}

// The gaps are 0 on the diagonal.
Tensor Ties::over_pairs(const Tensor& x, const Tensor& gaps) {
  return over(x, gaps, pulls_ + pulls_.transpose(), (is_used_ | is_used_.transpose()) & ~is_diagonal_);
}

Tensor Ties::over(const Tensor& x, const Tensor& gaps, const Tensor& pulls, const Tensor& is_used) {
  const double epsilon = epsilon_of(x.dtype());
  const Tensor is_tied = gaps.detach().abs() <= largest_ * (4 * epsilon);
  Tensor quotient = (x / gaps.masked_fill(is_tied, 1)).masked_fill(is_tied, 0);
  spoil_where(is_tied & is_used);

  // Both the numerator and the gap have been rounded. Only narrow gaps count: over a wide one the error is as small as
  // in any other op, though it may be all there is of a gradient that should be 0.
  const Unrecorded unrecorded;
  const Tensor widths = (gaps.abs() / largest_).masked_fill(is_tied, 1);
  const Tensor errors = (pulls / largest_ + quotient.abs()) * epsilon / widths;
  const double narrow = epsilon / tolerable_error(x.dtype());
  error_ = error_.maximum(largest_part(errors.where(widths < narrow, 0), {-2, -1}));
  if (quotient.requires_grad()) {
    const Tensor of_slope = (errors / widths).where(widths < std::sqrt(narrow), 0);
    error_of_slope_ = error_of_slope_.maximum(largest_part(of_slope, {-2, -1}));
  }
  return quotient;
}

}  // namespace inlay::core
