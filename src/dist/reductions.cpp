// Reductions of sharded tensors. Over the split axis, each rank reduces its part, and the result is replicated.
#include <cmath>

#include "autograd/record.h"
#include "dist/spread.h"
#include "inlay/elementwise.h"
#include "tensor/dtypes.h"

namespace inlay::dist {

using namespace core;

namespace {

// The ordinary op, over the axes that the user named.
using Reduction = std::function<Tensor(const Tensor& x, bool keepdim)>;

// A reduction that takes in the split axis. Its steps keep every axis, and do not round to a half type.
struct Across {
  // What `reduce` gives on each rank that has elements, side by side along the split axis. It is common.
  Tensor partials(const Reduction& reduce) const {
    if (split.parts[team.rank()].size > 0) return gather_shares(reduce(part, true));
    // Most reductions refuse an empty axis, but this rank's graph must be like the others'.
    const Tensor ones = (part.sum(split.axis, true) + 1).to(part.dtype());
    return gather_shares(reduce(ones, true).narrow(split.axis, 0, 0));
  }
  Tensor gather_shares(const Tensor& share) const {
    std::vector<int64_t> sizes(team.size());
    for (int rank = 0; rank < team.size(); ++rank) sizes[rank] = split.parts[rank].size > 0 ? 1 : 0;
    Split shares{share.shape(), split.axis, parts_of_sizes(sizes)};
    shares.shape[split.axis] = total_size(shares.parts);
    return gather_to_common(team, share, shares);
  }
  Tensor total(const Tensor& terms) const { return sum_to_common(team, terms.sum(axes, true)); }
  int64_t count() const {
    int64_t elements = 1;
    for (const int64_t axis : axes) elements *= split.shape[axis];
    return elements;
  }

  Team& team;
  Tensor part;
  const Split& split;
  Axes axes;  // in order, and counted from the start
};

using Combination = std::function<Tensor(const Across&)>;

Sharded reduce(const char* name, const Sharded& t, const Axes& axes, bool keepdim, const Reduction& ordinary,
               const Combination& combine, Caller caller) {
  const Scope scope(name, caller);
  const Spread x = readable(spread_of(t));
  Team& team = *x.team;
  if (x.is_common()) return as_sharded(Spread::common(team, ordinary(x.local, keepdim)));
  const Tensor form = ordinary(stand_in(x), keepdim);
  const int rank = rank_of(x.split.shape);
  const AxisSet reduced_axes = axis_set(axes, rank);
  if (!reduced_axes.contains(x.split.axis)) {
    int axis = x.split.axis;
    for (int before = 0; before < x.split.axis; ++before) axis -= !keepdim && reduced_axes.contains(before) ? 1 : 0;
    return as_sharded({&team, ordinary(x.local, keepdim), {form.shape(), axis, x.split.parts}});
  }
  if (product(x.split.shape) == 0) return as_sharded(Spread::common(team, ordinary(as_common(x), keepdim)));
  const Tensor part = is_half(x.local.dtype()) ? x.local.to(float32) : x.local;
  const Tensor result = combine({team, part, x.split, axis_list(reduced_axes, rank)});
  return as_sharded(Spread::common(team, result.reshape(form.shape()).to(form.dtype())));
}

// For a reduction of which the partial results can be reduced again.
Sharded reduce_twice(const char* name, const Sharded& t, const Axes& axes, bool keepdim, const Reduction& ordinary,
                     Caller caller) {
  const auto combine = [&](const Across& across) { return ordinary(across.partials(ordinary), true); };
  return reduce(name, t, axes, keepdim, ordinary, combine, caller);
}

Tensor is_extreme(const Tensor& x, const Tensor& extreme) { return (x == extreme) | isnan(x); }

// Ties share the gradient equally, whichever ranks have them.
Tensor extreme_of(const Across& across, const Tensor& x, const Reduction& ordinary) {
  Across detached = across;
  detached.part = x.detach();
  Tensor extreme = ordinary(detached.partials(ordinary), true);
  if (Record record{extreme, {x}}) {
    const Tensor ties = is_extreme(detached.part, extreme);
    const Tensor count = across.total(ties);
    record([&team = across.team, ties = record.hold(ties), count](Backward& b) {
      b.give(0, where(ties, whole_to_own(team, b.grad()) / count, 0));
    });
  }
  return extreme;
}

// A row-major position within the reduced axes of this rank's part, as one within those of the whole.
Tensor position_in_whole(const Across& across, const Tensor& position) {
  const Split& split = across.split;
  const Part own = split.parts[across.team.rank()];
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

Tensor variance_of(const Across& across, int64_t correction) {
  const Tensor mean = across.total(across.part) / across.count();
  const Tensor deviation = across.part - whole_to_own(across.team, mean);
  return across.total(real(deviation * conj(deviation))) / std::max<int64_t>(across.count() - correction, 0);
}

}  // namespace

Sharded Sharded::sum(const Axes& axes, bool keepdim, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.sum(axes, keep); };
  const auto combine = [](const Across& across) { return across.total(across.part); };
  return reduce("sum", *this, axes, keepdim, ordinary, combine, caller);
}

Sharded Sharded::mean(const Axes& axes, bool keepdim, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.mean(axes, keep); };
  const auto combine = [](const Across& across) { return across.total(across.part) / across.count(); };
  return reduce("mean", *this, axes, keepdim, ordinary, combine, caller);
}

Sharded Sharded::count_nonzero(const Axes& axes, Caller caller) const {
  const Scope scope("count_nonzero", caller);
  return to(bool_).sum(axes);
}

Sharded Sharded::var(const Axes& axes, const VarOptions& options, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.var(axes, {options.correction, keep}); };
  const auto combine = [&](const Across& across) { return variance_of(across, options.correction); };
  return reduce("var", *this, axes, options.keepdim, ordinary, combine, caller);
}

Sharded Sharded::std(const Axes& axes, const VarOptions& options, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.std(axes, {options.correction, keep}); };
  const auto combine = [&](const Across& across) {
    const Tensor variance = variance_of(across, options.correction);
    const Tensor is_zero = variance == 0;
    return inlay::where(is_zero, 0, inlay::sqrt(inlay::where(is_zero, 1, variance)));
  };
  return reduce("std", *this, axes, options.keepdim, ordinary, combine, caller);
}

Sharded Sharded::norm(double p, const Axes& axes, bool keepdim, Caller caller) const {
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.norm(p, axes, keep); };
  const auto combine = [&](const Across& across) {
    if (std::isinf(p)) return extreme_of(across, inlay::abs(across.part), ordinary);
    const Tensor partials = across.partials(ordinary);
    return p == 0 ? partials.sum(across.split.axis, true) : ordinary(partials, true);
  };
  return reduce("norm", *this, axes, keepdim, ordinary, combine, caller);
}

Sharded Sharded::prod(const Axes& axes, bool keepdim, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.prod(axes, keep); };
  return reduce_twice("prod", *this, axes, keepdim, ordinary, caller);
}

Sharded Sharded::logsumexp(const Axes& axes, bool keepdim, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.logsumexp(axes, keep); };
  return reduce_twice("logsumexp", *this, axes, keepdim, ordinary, caller);
}

Sharded Sharded::any(const Axes& axes, bool keepdim, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.any(axes, keep); };
  return reduce_twice("any", *this, axes, keepdim, ordinary, caller);
}

Sharded Sharded::all(const Axes& axes, bool keepdim, Caller caller) const {
  const auto ordinary = [&](const Tensor& x, bool keep) { return x.all(axes, keep); };
  return reduce_twice("all", *this, axes, keepdim, ordinary, caller);
}

Sharded Sharded::amax(const Axes& axes, bool keepdim, Caller caller) const {
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.amax(axes, keep); };
  const auto combine = [&](const Across& across) { return extreme_of(across, across.part, ordinary); };
  return reduce("amax", *this, axes, keepdim, ordinary, combine, caller);
}

Sharded Sharded::argmax(const Axes& axes, bool keepdim, Caller caller) const {
  const Reduction values = [&](const Tensor& x, bool keep) { return x.amax(axes, keep); };
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.argmax(axes, keep); };
  const auto combine = [&](const Across& across) { return first_extreme(across, values, ordinary); };
  return reduce("argmax", *this, axes, keepdim, ordinary, combine, caller);
}

Sharded Sharded::amin(const Axes& axes, bool keepdim, Caller caller) const {
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.amin(axes, keep); };
  const auto combine = [&](const Across& across) { return extreme_of(across, across.part, ordinary); };
  return reduce("amin", *this, axes, keepdim, ordinary, combine, caller);
}

Sharded Sharded::argmin(const Axes& axes, bool keepdim, Caller caller) const {
  const Reduction values = [&](const Tensor& x, bool keep) { return x.amin(axes, keep); };
  const Reduction ordinary = [&](const Tensor& x, bool keep) { return x.argmin(axes, keep); };
  const auto combine = [&](const Across& across) { return first_extreme(across, values, ordinary); };
  return reduce("argmin", *this, axes, keepdim, ordinary, combine, caller);
}

}  // namespace inlay::dist
