// softmax, log_softmax and masked_softmax.
#include <cmath>
#include <optional>

#include "autograd/record.h"
#include "kernels/row_statistics.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/map.h"
#include "ops/rowwise/rows.h"

namespace inlay {

using namespace core;
using kernels::Softmax;

namespace {

Tensor row_sums(const Tensor& x) { return x.sum(-1, true); }

Tensor composed_softmax(Softmax kind, const Tensor& given, const Tensor& mask, int axis) {
  const Unrecorded unrecorded;
  if (given.numel() == 0) return given.clone();
  impl(given).storage->complete();  // it is read three times
  const auto sums = [axis](const Tensor& terms) { return terms.sum(axis, true); };
  Tensor x = widened(given);
  if (kind == Softmax::masked) x = x.masked_fill(mask, -INFINITY);
  const Tensor largest = x.amax(axis, true);
  const Tensor shifted = x - largest;
  if (kind == Softmax::log) {  // see Note [Nearly certain]
    const Tensor is_largest = shifted == 0;
    const Tensor others = sums(exp(shifted).masked_fill(is_largest, 0)) + (sums(is_largest) - 1);
    return (shifted - log1p(others)).to(given.dtype());
  }
  // Computing the terms twice takes less time than keeping them.
  const Tensor total = sums(exp(shifted));
  const Tensor y = exp(shifted) / total;
  if (kind == Softmax::masked) y.masked_fill_(mask | (largest == -INFINITY), 0);
  return y.to(given.dtype());
}

// For both of these, see Note [Nearly certain].
Tensor composed_log_softmax_gradient(const Tensor& grad, const Tensor& y) {
  const Tensor probabilities = exp(y);
  const Tensor is_dominant = y > kernels::dominant_log_probability;
  const Tensor other_probabilities = row_sums(probabilities.masked_fill(is_dominant, 0));
  const Tensor other_grads = row_sums(grad.masked_fill(is_dominant, 0));
  const Tensor at_dominant = chain(grad, other_probabilities) - chain(other_grads, probabilities);
  return where(is_dominant, at_dominant, grad - chain(row_sums(grad), probabilities));
}

Tensor composed_softmax_gradient(const Tensor& grad, const Tensor& y) {
  const Tensor roughly_centred = grad - row_sums(chain(grad, y));
  return chain(roughly_centred - row_sums(chain(roughly_centred, y)), y);
}

// `grad` and the result `y` are not in a half type.
Tensor softmax_gradient(Softmax kind, const Tensor& grad, bool may_overwrite_grad, const Tensor& y) {
  if (Backward::first_order()) {
    Tensor out = may_overwrite_grad ? grad : allocate(y.shape(), y.dtype(), y.device());
    impl(out).prepare_write();
    if (impl(y).backend().rowwise().softmax_grad(kind, view_of(out), RowMajor(grad), RowMajor(y))) return out;
  }
  if (kind == Softmax::log) return composed_log_softmax_gradient(grad, y);
  if (kind == Softmax::plain) return composed_softmax_gradient(grad, y);
  const Tensor is_left_out = y == 0;
  return composed_softmax_gradient(grad.masked_fill(is_left_out, 0), y).masked_fill_(is_left_out, 0);
}

// The gradient takes every probability of 0 to be masked out, but one that the mask did not make is live. See Note
// [Singular points].
bool give_for_probe(Backward& b, const Saved& mask) {
  const Tensor left_out = b.is_probe() ? mask.get() : Tensor();
  if (!left_out.defined()) return false;
  b.give(0, row_sums(b.grad().masked_fill(left_out, 0)).expand(b.shape_of(0)).masked_fill(left_out, 0));
  return true;
}

// Along the last axis. It records nothing.
Tensor softmax_values(Softmax kind, const Tensor& x, const Tensor& mask) {
  Tensor out = allocate(x.shape(), x.dtype(), x.device());
  std::optional<MaskSource> left_out;
  if (mask.defined()) left_out.emplace(mask, x.device());
  if (impl(out).backend().rowwise().softmax(kind, view_of(out), RowMajor(x), left_out ? &left_out->view() : nullptr))
    return out;
  return composed_softmax(kind, x, mask, -1);
}

// Gives `out`, which is the softmax along the last axis, its history.
Tensor as_softmax_of_rows(Tensor out, Softmax kind, const Tensor& x, const Tensor& mask);

Tensor softmax_of_rows(Softmax kind, const Tensor& x, const Tensor& mask) {
  return as_softmax_of_rows(softmax_values(kind, x, mask), kind, x, mask);
}

Tensor as_softmax_of_rows(Tensor out, Softmax kind, const Tensor& x, const Tensor& mask) {
  Record record{out, {x}};
  if (!record) return out;
  if (is_half(x.dtype())) {  // the result has too few digits for a gradient, so it is computed again in float32
    record([kind, x = record.save(x), mask = record.save(mask)](Backward& b) {
      if (give_for_probe(b, mask)) return;
      const Tensor y = softmax_of_rows(kind, widened(x.get()), mask.get());
      b.give(0, softmax_gradient(kind, widened(b.grad()), true, y));
    });
  } else {
    record([kind, y = record.save(out), mask = record.save(mask)](Backward& b) {
      if (give_for_probe(b, mask)) return;
      b.give(0, softmax_gradient(kind, b.grad(), b.owns_grad(), b.result(y)));
    });
  }
  return out;
}

Tensor softmax_along(Softmax kind, const Tensor& x, const Tensor& mask, int64_t axis) {
  require_floating(x, "the tensor");
  const int rank = impl(x).rank();
  const int along = wrap_axis(axis, rank);
  if (rank == 0) return softmax_of_rows(kind, x.unsqueeze(0), mask).squeeze(0);
  if (along == rank - 1) return softmax_of_rows(kind, x, mask);
  constexpr int64_t long_run = 16;
  const bool rows_lie_side_by_side = impl(x).layout.is_row_major() && impl(x).layout.strides[along] >= long_run;
  if (rows_lie_side_by_side && kind != Softmax::masked) {  // three passes in order are faster than two transposes
    const Array turned = impl(composed_softmax(kind, x, mask, along).transpose(along, -1));
    return as_softmax_of_rows(wrap(turned), kind, x.transpose(along, -1), mask).transpose(along, -1);
  }
  const Tensor turned_mask = mask.defined() ? mask.expand(x.shape()).transpose(along, -1) : mask;
  return softmax_of_rows(kind, x.transpose(along, -1), turned_mask).transpose(along, -1).contiguous();
}

}  // namespace

Tensor core::op_softmax(const Tensor& x, int64_t axis) { return softmax_along(Softmax::plain, x, {}, axis); }

Tensor core::op_log_softmax(const Tensor& x, int64_t axis) { return softmax_along(Softmax::log, x, {}, axis); }

Tensor core::op_masked_softmax(const Tensor& x, const Tensor& mask, int64_t axis) {
  if (!broadcasts_to(mask.shape(), x.shape()))
    fail("a mask of shape {} does not broadcast to {}; line their last axes up with unsqueeze()", mask.shape(),
         x.shape());
  return softmax_along(Softmax::masked, x, mask, axis);
}

}  // namespace inlay
