// unique, bincount and histograms.
#include <cmath>

#include "ops/declarations.h"
#include "ops/indexed/gather_and_scatter.h"
#include "ops/order/sorting.h"
#include "ops/reduction/scaling.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;

namespace {

// Of the slices along the first axis. `inverse` is the run that each is in.
Unique runs_of(const Tensor& items) {
  const int64_t count = items.size(0);
  Tensor is_start = starts_of_runs(items, 0);
  if (items.dim() > 1) {
    is_start = is_start.flatten(1).any(1);
    if (count > 0) is_start.select(0, 0).fill_(true);  // even if the slices are empty
  }
  const Tensor starts = is_start.nonzero().select(1, 0);
  const int64_t runs = starts.size(0);
  const Tensor lengths = empty_like(starts);
  if (runs > 0) {
    lengths.narrow(0, 0, runs - 1).copy_(starts.narrow(0, 1, runs - 1) - starts.narrow(0, 0, runs - 1));
    lengths.select(0, -1).copy_(count - starts.select(0, -1));
    is_start.select(0, 0).fill_(false);  // so that the runs count from 0
  }
  return {items.index_select(0, starts), is_start.cumsum(0), lengths};
}

// By the first column, then the second, and so on: a stable sort for each, from the last.
Tensor order_of_rows(const Tensor& rows) {
  Tensor order = counting(rows.size(0), rows);
  if (is_meta(rows.device())) return order;
  for (int64_t column = rows.size(1) - 1; column >= 0; --column)
    order = order.index_select(0, rows.select(1, column).index_select(0, order).argsort());
  return order;
}

// How many of the elements, or what weight, each of so many bins has. The int64 places are from 0 to `bins`, and that
// is in none.
Tensor totals_by_place(const Tensor& places, int64_t bins, const Tensor& weights) {
  const Positions positions = {.list = weights.defined() ? places.clone() : places.contiguous(), .axes = {0, 1}};
  const auto totals_of = [&](Input terms, DType dtype) {
    const Tensor totals = zeros({bins + 1}, {dtype, places.device()});
    put(totals, positions, terms, true);
    return totals.narrow(0, 0, bins);
  };
  if (!weights.defined()) return totals_of(Scalar(1), int64);
  const Tensor terms = in_double(weights);
  return careful_mean(terms.dtype(),
                      [&](const Preparing& prepared) { return totals_of(prepared(terms), terms.dtype()); }, {});
}

// The first of this dtype and some wider ones that holds every count up to `most` exactly.
DType dtype_for_counts(DType dtype, int64_t most) {
  const auto holds = [&](DType tried) { return digits_of(tried) >= 63 || most >> digits_of(tried) == 0; };
  if (holds(dtype)) return dtype;
  if (!is_floating_point(dtype)) return int64;
  return holds(float32) ? float32 : float64;
}

// Integers that lie close together are counted, with no sort. A GPU would have to wait to learn that they do.
std::optional<Unique> distinct_by_counting(const Tensor& items) {
  if (!is_integer(items.dtype()) || items.dim() != 1 || items.numel() == 0 || !traits_of(items).runs_at_once) return {};
  const auto least = items.min().item<int64_t>();
  const uint64_t span = static_cast<uint64_t>(items.max().item<int64_t>()) - static_cast<uint64_t>(least);
  if (span >= static_cast<uint64_t>(items.numel())) return {};
  const Tensor places = least == 0 ? items.to(int64) : items.to(int64) - least;
  const Tensor counts = totals_by_place(places, static_cast<int64_t>(span) + 1, {});
  const Tensor occurs = counts > 0;
  const Tensor present = occurs.nonzero().select(1, 0);
  return Unique{(present + least).to(items.dtype()), occurs.cumsum(0).sub_(1).index_select(0, places),
                counts.index_select(0, present)};
}

// Real numbers to sort by. A complex number with a NaN gets two, so that all such come last, and together.
Tensor sorting_keys(const Tensor& items) {
  if (!is_complex(items.dtype())) return items;
  return stack({items.real(), items.imag()}, -1).masked_fill(items.isnan().unsqueeze(-1), NAN);
}

Unique distinct(const Tensor& items) {
  require_computable(items.dtype());
  if (const auto counted = distinct_by_counting(items)) return *counted;
  ValuesAndIndices sorted;
  if (items.dim() == 1 && !is_complex(items.dtype())) {
    sorted = items.sort();
  } else {
    sorted.indices = order_of_rows(sorting_keys(items.detach()).flatten(1));
    sorted.values = items.index_select(0, sorted.indices);
  }
  const Unique runs = runs_of(sorted.values);
  return {runs.values, empty_like(runs.inverse).index_copy_(0, sorted.indices, runs.inverse), runs.counts};
}

Unique find_along(const Tensor& x, std::optional<int64_t> axis, Unique (*find)(const Tensor& items)) {
  if (is_meta(x.device()) && !is_dry_run()) fail("a meta tensor has no values");
  if (!axis) {
    const Unique found = find(x.flatten());
    return {found.values, found.inverse.reshape(x.shape()), found.counts};
  }
  const Unique found = find(with_an_axis(x).movedim(*axis, 0));
  return {found.values.movedim(0, *axis).contiguous(), found.inverse, found.counts};
}

void require_bins(int64_t bins) {
  if (bins < 1 || bins >= max_bytes) fail("the number of bins must be positive, not {}", bins);
}

// The two ends as 0-d float64 tensors. If they are equal, each moves by `margin`, or by as much as its dtype can show.
std::pair<Tensor, Tensor> range_for(const Tensor& x, std::optional<std::pair<double, double>> given, double margin) {
  if (given && !(given->first <= given->second && std::isfinite(given->first) && std::isfinite(given->second)))
    fail("the range must be finite and rising, but is from {} to {}", given->first, given->second);
  const Options options = {float64, x.device()};
  const bool is_known = given || x.numel() == 0;
  const auto [start, stop] = given.value_or(std::pair(0.0, 0.0));
  const Tensor low = is_known ? full({}, start, options) : x.detach().min().to(float64);
  const Tensor high = is_known ? full({}, stop, options) : x.detach().max().to(float64);
  if (!is_known) require_none(~(low.isfinite() & high.isfinite()), "the elements have no finite range; give one");
  const int digits = digits_of(is_floating_point(x.dtype()) ? x.dtype() : float64);
  const Tensor gap = (low.abs() * std::ldexp(1.0, 1 - digits)).clamp_min(margin).where(low == high, 0);
  return {low - gap, high + gap};
}

}  // namespace

Unique core::op_unique(const Tensor& x, std::optional<int64_t> axis) { return find_along(x, axis, distinct); }

Unique core::op_unique_consecutive(const Tensor& x, std::optional<int64_t> axis) {
  return find_along(x, axis, runs_of);
}

Tensor core::op_bincount(const Tensor& x, const Tensor& weights, int64_t minlength) {
  if (x.dim() != 1 || !is_integer(x.dtype()))
    fail<DTypeError>("takes a vector of integers, not {} of shape {}", x.dtype(), x.shape());
  if (minlength < 0 || minlength >= max_bytes) fail("minlength is out of range: {}", minlength);
  if (weights.defined() && weights.shape() != x.shape())
    fail("the weights' shape, {}, must be the tensor's, {}", weights.shape(), x.shape());
  if (weights.defined()) require_device(weights, x.device());
  const Tensor places = x.to(int64);
  int64_t bins = minlength;
  if (is_dry_run()) {
    bins = std::max(bins, thread_state.dry_run->fresh_size());
  } else if (x.numel() > 0) {
    const auto largest = inlay::where(places < 0, max_bytes, places).max().item<int64_t>();
    if (largest >= max_bytes) {
      const auto least = places.min().item<int64_t>();
      fail("cannot count {}: bins are numbered from 0", least < 0 ? least : largest);
    }
    bins = std::max(bins, largest + 1);
  }
  const Tensor totals = totals_by_place(places, bins, weights);
  return weights.defined() && weights.dtype() == float32 ? totals.to(float32) : totals;
}

Tensor core::op_histc(const Tensor& given, int64_t bins, double min, double max) {
  const Unrecorded unrecorded;
  const Tensor x = given.flatten();
  require_ordered(x);
  require_bins(bins);
  const auto [low, high] = range_for(x, min != max ? std::optional(std::pair(min, max)) : std::nullopt, 1);
  // The ends are rounded as the elements were.
  const DType dtype = is_floating_point(x.dtype()) ? computed(x.dtype()) : float64;
  const auto rounded = [&](const Tensor& end) {
    return end.to(dtype).to(float64).where(end.to(dtype).isfinite(), end);
  };
  const Tensor start = rounded(low);
  const Tensor stop = rounded(high);
  const auto wide = [&] { return x.to(float64); };
  const Scaling scaling(start.abs().maximum(stop.abs()));
  const Tensor width = scaling.applied(stop) - scaling.applied(start);
  const Tensor place = ((scaling.applied(wide()) - scaling.applied(start)) * bins / width).fmin(bins - 1);
  const Tensor places = inlay::where((wide() >= start) & (wide() <= stop), place, bins).to(int64);
  return totals_by_place(places, bins, {}).to(dtype_for_counts(x.dtype(), x.numel()));
}

Histogram core::op_histogram(const Tensor& x, int64_t bins, const HistogramOptions& options) {
  require_ordered(x);
  require_bins(bins);
  const auto [low, high] = range_for(x, options.range, 0.5);
  const Tensor edges = low.lerp(high, linspace(0, 1, bins + 1, {float64, x.device()}));
  const DType dtype = is_floating_point(x.dtype()) ? x.dtype() : float64;
  return x.histogram(edges.to(dtype), {.weight = options.weight, .density = options.density});
}

Histogram core::op_histogram(const Tensor& given, const Tensor& edges, const HistogramOptions& options) {
  const Tensor x = given.detach().flatten();
  if (edges.dim() != 1 || edges.numel() < 2)
    fail("the edges must be a vector of two or more, but their shape is {}", edges.shape());
  if (options.range) fail("takes edges or a range, not both");
  if (options.weight.defined() && options.weight.shape() != given.shape())
    fail("the weights' shape, {}, must be the tensor's, {}", options.weight.shape(), given.shape());
  require_ordered(edges);
  const int64_t bins = edges.numel() - 1;
  require_none(~(edges.narrow(0, 1, bins) >= edges.narrow(0, 0, bins)),
               "the edges must rise, but do not after edge {}");

  const Tensor is_within = (x >= edges.narrow(0, 0, 1)) & (x <= edges.narrow(0, -1, 1));
  const Tensor places = searchsorted(edges.narrow(0, 1, bins - 1), x, true).where(is_within, bins);
  Tensor totals = totals_by_place(places, bins, options.weight.defined() ? options.weight.flatten() : Tensor());
  if (options.density) totals = totals.to(float64) / totals.sum() / edges.to(float64).diff();
  const DType dtype = is_floating_point(x.dtype()) ? x.dtype() : float64;
  return {totals.to(options.density ? dtype : dtype_for_counts(dtype, x.numel())), edges};
}

}  // namespace inlay
