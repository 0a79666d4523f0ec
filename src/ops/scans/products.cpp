// prod and cumprod. Their gradients are right where elements are zero.
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/reduction/norms.h"
#include "ops/reduction/reducing.h"
#include "ops/reduction/scaling.h"
#include "ops/scans/recurrence.h"

namespace inlay {

using namespace core;

namespace {

DType product_dtype(const Tensor& x) {
  require_computable(x.dtype());
  return total_dtype(x.dtype());
}

// As the kernels carry a product, so that it overflows no sooner.
DType carried(DType dtype) { return is_differentiable(dtype) ? promote_types(dtype, float64) : dtype; }

Tensor running_product_values(const Tensor& x, int axis) {
  const Unrecorded unrecorded;
  Tensor out = empty_like(x);
  if (out.numel() == 0 || impl(x).backend().scans().cumprod(view_of(as_lines(out, axis)), view_of(as_lines(x, axis))))
    return out;
  // Each round doubles the number of elements that every one stands for.
  const Tensor products = x.to(carried(x.dtype())).clone();
  const int64_t length = x.size(axis);
  for (int64_t reach = 1; reach < length; reach *= 2)
    products.narrow(axis, reach, length - reach).mul_(products.narrow(axis, 0, length - reach));
  return products.to(x.dtype());
}

Tensor running_product(const Tensor& x, int axis) {
  Tensor out = running_product_values(x, axis);
  if (Record record{out, {x}}) {
    record([axis, saved = record.save(x)](Backward& b) {
      const Tensor wide = in_double(saved.get());  // not the result, which may have left its range on the way
      const Tensor of_later = recurrence_from_end(wide.conj(), in_double(b.grad()), axis);
      b.give(0, chain(of_later, previous(running_product(wide, axis), axis, 1)));
    });
  }
  return out;
}

// Of the last axis, which it halves until one element is left.
Tensor composed_product(const Tensor& rows) {
  if (rows.size(-1) == 0) return ones_like(rows.sum(-1));
  Tensor left = rows.to(carried(rows.dtype())).clone();
  for (int64_t length = left.size(-1); length > 1; length -= length / 2)
    left.narrow(-1, 0, length / 2).mul_(left.narrow(-1, length - length / 2, length / 2));
  return left.select(-1, 0);
}

Tensor carried_product(const Tensor& x, const Reducing& reducing) {
  Tensor out = allocate(reducing.shape, carried(x.dtype()), x.device());
  const Layout lined_up = Layout::row_major(reducing.kept);
  if (impl(x).backend().scans().product(impl(out).view(lined_up), view_of(x))) return out;
  return out.copy_(composed_product(ReducedLast(x.shape(), reducing.set).rows_of(x)).reshape(reducing.shape));
}

// The products that are 0 or not finite as they were carried, but may have left the range only on the way. It is
// undefined if there is known to be none. Each test costs more than the one before it.
Tensor maybe_lost(const Tensor& wide, const Tensor& x, const Axes& axes, const Reducing& reducing) {
  const auto beside = [&](const Tensor& doubtful_zeros) {
    return ~wide.isfinite() | ((wide == 0) & doubtful_zeros.reshape(reducing.shape));
  };
  if (!can_peek(x)) return beside(x.all(axes));
  if (is_known_clear(~wide.isfinite() | (wide == 0))) return {};
  // As for many probabilities, it may be far too small for its dtype. A geometric mean is at most the arithmetic one.
  const auto count = static_cast<double>(reducing.count);
  const double least = std::log(least_norm(x.dtype())) - 1 - 1e-4 * count;
  const auto sizes = [&] { return widened(x).abs(); };
  if (is_known_clear(beside(reducing.sum(sizes(), float64, count) >= std::exp(least / count)))) return {};
  Tensor doubtful = beside(x.all(axes));
  if (is_known_clear(doubtful) || is_known_clear(beside(sizes().log().sum(axes) >= least))) return {};
  return doubtful;
}

// See Note [Scaling].
Tensor product_in_range(const Tensor& x, const Axes& axes, const Reducing& reducing) {
  const Unrecorded unrecorded;
  const Tensor wide = carried_product(x, reducing);
  Tensor plain = wide.to(x.dtype());
  if (!is_differentiable(x.dtype()) || x.numel() == 0) return plain;
  const Tensor may_be_lost = maybe_lost(wide, x, axes, reducing);
  if (!may_be_lost.defined()) return plain;
  const Tensor rows = in_double(ReducedLast(x.shape(), reducing.set).rows_of(x));
  const Tensor steps = steadying_exponents(rows);
  const Tensor steady = running_product_values(times_power_of_two(rows, -steps), impl(rows).rank() - 1).select(-1, -1);
  const Tensor careful = times_power_of_two(steady, steps.sum(-1)).reshape(reducing.shape).to(x.dtype());
  return where(may_be_lost & ~careful.isnan(), careful, plain).clone();
}

// For each element, the product of the others along the last axis, with no division.
Tensor products_of_others(const Tensor& x) {
  const int axis = impl(x).rank() - 1;
  const auto of_earlier = [&](const Tensor& row) { return previous(running_product(row, axis), axis, 1); };
  const auto of_later = [&](const Tensor& row) { return of_earlier(row.flip(axis)).flip(axis); };
  if (can_peek(x)) {
    const Tensor earlier = of_earlier(x);
    const Tensor later = of_later(x);
    if (is_known_moderate(earlier.detach().abs()) && is_known_moderate(later.detach().abs())) return earlier * later;
  }
  const Tensor steps = steadying_exponents(x);
  const Tensor steady = times_power_of_two(x, -steps);
  return times_power_of_two(of_earlier(steady) * of_later(steady), steps.sum(-1, true) - steps);
}

}  // namespace

Tensor core::op_prod(const Tensor& given, const Axes& axes, bool keepdim) {
  if (is_wide_unsigned(given.dtype())) return op_prod(given.to(int64), axes, keepdim).to(uint64);
  const Tensor x = given.to(product_dtype(given));
  const Reducing reducing(x, axes, keepdim);
  Tensor out = product_in_range(x, axes, reducing);
  if (Record record{out, {x}}) {
    record([x = record.save(x), set = reducing.set, kept = reducing.kept](Backward& b) {
      const ReducedLast layout(b.shape_of(0), set);
      const Tensor others = layout.restored(products_of_others(layout.rows_of(in_double(x.get()))));
      b.give(0, chain(b.grad().reshape(kept), others));
    });
  }
  return out;
}

Tensor core::op_cumprod(const Tensor& x, int64_t axis) {
  const DType dtype = product_dtype(x);
  const int along = wrap_axis(axis, impl(x).rank());
  return running_product(with_an_axis(x).to(computed(dtype)), along).reshape(x.shape()).to(dtype);
}

}  // namespace inlay
