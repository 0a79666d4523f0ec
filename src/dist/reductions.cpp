// Reductions of sharded tensors. Over the split axis, each rank reduces its part, and the result is replicated.
#include <cfloat>
#include <cmath>

#include "autograd/record.h"
#include "dist/declarations.h"
#include "dist/spread.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/reduction/reducing.h"
#include "tensor/dtypes.h"

namespace inlay::dist {

using namespace core;

namespace {

// The ordinary op, over the axes that the user named.
using Reduction = std::function<Tensor(const Tensor& x, bool keepdim)>;

// Plain sums and products are carried in this, so partial results are too.
DType wide(DType dtype) { return promote_types(dtype, float64); }

// It waits for a GPU. Every rank gets the same answer for a common tensor.
bool has_any(const Tensor& mask) { return !is_meta(mask.device()) && mask.any().item<bool>(); }

// x.sum(axes, true) / divisor, with no rounding to x's dtype.
Tensor wide_sum(const Tensor& x, const Axes& axes, double divisor) {
  const Tensor terms = traits_of(x).sums_in_float64 ? x : x.detach().to(wide(x.dtype()));
  Tensor out = Reducing(x, axes, true).sum(terms, wide(x.dtype()), divisor);
  if (Record record{out, {x}})
    record([divisor](Backward& b) { b.give(0, (b.grad() / divisor).to(b.dtype_of(0)).expand(b.shape_of(0))); });
  return out;
}

// A reduction that takes in the split axis. Its steps keep every axis, and only its result is rounded.
struct Across {
  // What `reduce` gives on each rank that has elements, side by side along the split axis. It is common.
  Tensor partials(const Reduction& reduce) const {
    if (split.parts[process_group.rank()].size > 0) return gather_shares(reduce(part, true));
    // Most reductions refuse an empty axis, but this rank's graph must be like the others'.
    const Tensor ones = (part.sum(split.axis, true) + 1).to(part.dtype());
    return gather_shares(reduce(ones, true).narrow(split.axis, 0, 0));
  }
  Tensor gather_shares(const Tensor& share) const {
    std::vector<int64_t> sizes(process_group.size());
    for (int rank = 0; rank < process_group.size(); ++rank) sizes[rank] = split.parts[rank].size > 0 ? 1 : 0;
    Split shares{share.shape(), split.axis, parts_of_sizes(sizes)};
    shares.shape[split.axis] = total_size(shares.parts);
    return gather_to_common(process_group, share, shares);
  }
  // The sum over the whole, divided. It is infinite only if a term is, or the quotient does not fit.
  Tensor total(const Tensor& terms, double divisor = 1) const {
    if (!is_differentiable(terms.dtype())) return sum_to_common(process_group, terms.sum(axes, true));
    Tensor plain = sum_to_common(process_group, wide_sum(terms, axes, 1)) / divisor;
    if (!is_wide() || !has_any(~plain.isfinite())) return plain;
    constexpr double room = 0x1p64;  // not from the start, since it would lose the digits of tiny terms
    return where(plain.isfinite(), plain, sum_to_common(process_group, wide_sum(terms, axes, room)) / divisor * room);
  }
  // With no history.
  Tensor largest(const Tensor& x) const {
    const Reduction amax = [&](const Tensor& values, bool keepdim) { return values.amax(axes, keepdim); };
    return amax(of(x.detach()).partials(amax), true);
  }
  Across of(const Tensor& other) const { return {process_group, other, split, axes}; }
  bool is_wide() const { return part.dtype() == wide(part.dtype()); }
  double count() const {
    int64_t elements = 1;
    for (const int64_t axis : axes) elements *= split.shape[axis];
    return static_cast<double>(elements);
  }

  ProcessGroup& process_group;
  Tensor part;
  const Split& split;
  Axes axes;  // in order, and counted from the start
};

using Combination = std::function<Tensor(const Across&)>;

Sharded reduce(const Sharded& t, const Axes& axes, bool keepdim, const Reduction& ordinary,
               const Combination& combine) {
  const Spread x = readable(spread_of(t));
  ProcessGroup& process_group = *x.process_group;
  if (x.is_common()) return as_sharded(Spread::common(process_group, ordinary(x.local, keepdim)));
  const Tensor form = ordinary(stand_in(x), keepdim);
  const int rank = rank_of(x.split.shape);
  const AxisSet reduced_axes = axis_set(axes, rank);
  if (!reduced_axes.contains(x.split.axis)) {
    int axis = x.split.axis;
    for (int before = 0; before < x.split.axis; ++before) axis -= !keepdim && reduced_axes.contains(before) ? 1 : 0;
    return as_sharded({&process_group, ordinary(x.local, keepdim), {form.shape(), axis, x.split.parts}});
  }
  if (product(x.split.shape) == 0) return as_sharded(Spread::common(process_group, ordinary(as_common(x), keepdim)));
  const Tensor part = is_half(x.local.dtype()) ? x.local.to(float32) : x.local;
  const Tensor result = combine({process_group, part, x.split, axis_list(reduced_axes, rank)});
  return as_sharded(Spread::common(process_group, result.reshape(form.shape()).to(form.dtype())));
}

// For a reduction of which the partial results can be reduced again.
Sharded reduce_twice(const Sharded& t, const Axes& axes, bool keepdim, const Reduction& ordinary) {
  const auto combine = [&](const Across& across) { return ordinary(across.partials(ordinary), true); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Tensor is_extreme(const Tensor& x, const Tensor& extreme) { return (x == extreme) | isnan(x); }

// Ties share the gradient equally, whichever ranks have them.
Tensor extreme_of(const Across& across, const Tensor& x, const Reduction& ordinary) {
  const Across detached = across.of(x.detach());
  Tensor extreme = ordinary(detached.partials(ordinary), true);
  if (Record record{extreme, {x}}) {
    const Tensor ties = is_extreme(detached.part, extreme);
    const Tensor count = across.total(ties);
    record([process_group = Ref<ProcessGroup>(&across.process_group), ties = record.hold(ties), count](Backward& b) {
      b.give(0, where(ties, whole_to_own(*process_group, b.grad()) / count, 0));
    });
  }
  return marked(Node::Among::common, extreme);
}

// A row-major position within the reduced axes of this rank's part, as one within those of the whole.
Tensor position_in_whole(const Across& across, const Tensor& position) {
  const Split& split = across.split;
  const Part own = split.parts[across.process_group.rank()];
  int64_t inner = 1;
  for (const int64_t axis : across.axes) inner *= axis > split.axis ? split.shape[axis] : 1;
  const Tensor outer = position.floor_divide(std::max<int64_t>(own.size, 1) * inner);
  return position + outer * ((split.shape[split.axis] - own.size) * inner) + own.start * inner;
}

Tensor first_extreme(const Across& across, const Reduction& values, const Reduction& positions) {
  const Unrecorded unrecorded;
  const Tensor extremes = across.partials(values);
  const Tensor places =
      across.partials([&](const Tensor& x, bool keepdim) { return position_in_whole(across, positions(x, keepdim)); });
  return where(is_extreme(extremes, values(extremes, true)), places, INT64_MAX).amin(across.split.axis, true);
}

double divisor_of(const Across& across, const VarOptions& options) {
  return std::max(across.count() - options.correction.real(), 0.0);
}

// From the mean, in a wide dtype, and times a power of two.
Tensor deviations_of(const Across& across, double unit) {
  const auto own_mean = [&](const Tensor& x) {
    return whole_to_own(across.process_group, across.total(x, across.count()));
  };
  const Tensor mean = own_mean(across.part);
  Tensor rough = across.part.to(mean.dtype()) * unit - mean * unit;
  if (!across.is_wide()) return rough;
  return rough - own_mean(rough);  // what rounding the first mean left behind
}

Tensor squares_of(const Tensor& x) { return is_complex(x.dtype()) ? real(x).square() + imag(x).square() : x * x; }

Tensor variance_of(const Across& across, double divisor) {
  // In this unit the squares add up to about the variance, so none overflows unless that does.
  const double unit = std::ldexp(0.5, -std::ilogb(std::max(divisor, 1.0)) / 2);
  return across.total(squares_of(deviations_of(across, unit)), divisor * unit * unit);
}

// sqrt(the sum of the squares / divisor), of what `terms` makes of the part. Not a norm of the ranks' norms, whose
// second derivative is wrong where one of those is zero.
Tensor root_of_squares(const Across& across, const Combination& terms, double divisor) {
  const auto root = [&](const Across& scaled) {
    const Tensor total = scaled.total(squares_of(terms(scaled)), divisor);
    const Tensor with_cusp = total.unsqueeze(-1).norm(2, -1);
    return where(total == 0, with_cusp, sqrt(total));
  };
  if (!across.is_wide()) return root(across);
  const Tensor largest = across.largest(abs(across.part.detach()));
  const Tensor unit = where(largest > 0x1p400, 0x1p-600, where(largest < 0x1p-400, 0x1p600, ones_like(largest)));
  return root(across.of(across.part * unit)) / unit;
}

// All ranks use one shift. A partial result would round away the logarithm that decides each rank's share.
Tensor log_sum_exp_of(const Across& across) {
  const Tensor x = across.part.to(inexact_dtype(across.part.dtype()));
  const double limit = real_dtype(x.dtype()) == float32 ? FLT_MAX : DBL_MAX;
  const Tensor shift = clamp(across.largest(real(x)), -limit, limit);
  return log(across.total(exp(x - shift))) + shift;
}

Tensor is_normal(const Tensor& x) { return x.isfinite() & (abs(x) >= DBL_MIN); }

Tensor product_of(const Across& across, const Reduction& ordinary) {
  if (!is_differentiable(across.part.dtype())) return ordinary(across.partials(ordinary), true);
  const Tensor x = across.part.to(wide(across.part.dtype()));
  const Tensor partials = across.of(x).partials(ordinary);
  Tensor product = ordinary(partials, true);
  const Tensor may_be_lost = ~(is_normal(partials).all(across.split.axis, true) & is_normal(product));
  if (!has_any(may_be_lost)) return product;

  // Where only a partial product is out of range, logarithms give the size.
  const auto size_of_product = [&](const Tensor& factors) { return exp(across.total(log(abs(factors)))); };
  const Tensor is_lost = may_be_lost & is_normal(size_of_product(x.detach()));
  if (!has_any(is_lost)) return product;
  const Tensor factors = where(is_lost, x, 1);
  const Tensor sizes = size_of_product(factors);
  return sizes * ordinary(across.of(where(is_lost, factors / abs(factors), x)).partials(ordinary), true);
}

}  // namespace

Sharded op_sum(const Sharded& t, const Axes& axes, bool keepdim) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.sum(axes, keep); };
  const auto combine = [](const Across& across) { return across.total(across.part); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Sharded op_mean(const Sharded& t, const Axes& axes, bool keepdim) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.mean(axes, keep); };
  const auto combine = [](const Across& across) { return across.total(across.part, across.count()); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Sharded op_var(const Sharded& t, const Axes& axes, const VarOptions& options) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.var(axes, {options.correction, keep}); };
  const auto combine = [&](const Across& across) { return variance_of(across, divisor_of(across, options)); };
  return reduce(t, axes, options.keepdim, ordinary, combine);
}

Sharded op_std(const Sharded& t, const Axes& axes, const VarOptions& options) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.std(axes, {options.correction, keep}); };
  const auto combine = [&](const Across& across) {
    const auto deviations = [](const Across& scaled) { return deviations_of(scaled, 1); };
    return root_of_squares(across, deviations, divisor_of(across, options));
  };
  return reduce(t, axes, options.keepdim, ordinary, combine);
}

Sharded op_norm(const Sharded& t, double p, const Axes& axes, bool keepdim) {
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.norm(p, axes, keep); };
  const auto combine = [&](const Across& across) {
    const auto elements = [](const Across& scaled) { return scaled.part.to(wide(scaled.part.dtype())); };
    if (p == 2) return root_of_squares(across, elements, 1);
    if (std::isinf(p)) {
      Tensor size = extreme_of(across, inlay::abs(across.part), ordinary);
      if (p < 0 || !size.requires_grad() || !has_any(size == 0)) return size;
      return inlay::where(size == 0, root_of_squares(across, elements, 1), size);  // which has the cusp
    }
    const Tensor partials = across.partials(ordinary);
    return p == 0 ? partials.sum(across.split.axis, true) : ordinary(partials, true);
  };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Sharded op_prod(const Sharded& t, const Axes& axes, bool keepdim) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.prod(axes, keep); };
  const auto combine = [&](const Across& across) { return product_of(across, ordinary); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Sharded op_logsumexp(const Sharded& t, const Axes& axes, bool keepdim) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.logsumexp(axes, keep); };
  return reduce(t, axes, keepdim, ordinary, log_sum_exp_of);
}

Sharded op_any(const Sharded& t, const Axes& axes, bool keepdim) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.any(axes, keep); };
  return reduce_twice(t, axes, keepdim, ordinary);
}

Sharded op_all(const Sharded& t, const Axes& axes, bool keepdim) {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.all(axes, keep); };
  return reduce_twice(t, axes, keepdim, ordinary);
}

Sharded op_amax(const Sharded& t, const Axes& axes, bool keepdim) {
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.amax(axes, keep); };
  const auto combine = [&](const Across& across) { return extreme_of(across, across.part, ordinary); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Sharded op_argmax(const Sharded& t, const Axes& axes, bool keepdim) {
  const Reduction values = [&](const Tensor& x, bool keep) { return x.amax(axes, keep); };
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.argmax(axes, keep); };
  const auto combine = [&](const Across& across) { return first_extreme(across, values, ordinary); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Sharded op_amin(const Sharded& t, const Axes& axes, bool keepdim) {
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.amin(axes, keep); };
  const auto combine = [&](const Across& across) { return extreme_of(across, across.part, ordinary); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

Sharded op_argmin(const Sharded& t, const Axes& axes, bool keepdim) {
  const Reduction values = [&](const Tensor& x, bool keep) { return x.amin(axes, keep); };
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.argmin(axes, keep); };
  const auto combine = [&](const Across& across) { return first_extreme(across, values, ordinary); };
  return reduce(t, axes, keepdim, ordinary, combine);
}

}  // namespace inlay::dist
