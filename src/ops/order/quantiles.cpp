// Medians, quantiles and the mode.
#include <cmath>

#include "inlay/creation.h"
#include "ops/declarations.h"
#include "ops/order/sorting.h"
#include "ops/reduction/reducing.h"
#include "ops/reduction/scaling.h"

namespace inlay {

using namespace core;

namespace {

Tensor count_numbers(const Tensor& x, int axis) { return (~x.isnan()).sum(axis, true); }

bool has_only_numbers(const Tensor& x) { return !is_floating_point(x.dtype()) || is_known_clear(x.isnan()); }

// As if NaN were the largest number.
ValuesAndIndices sorted_middle(const Tensor& x, int axis) { return sorted_part(x, axis, (x.size(axis) - 1) / 2, 1); }

ValuesAndIndices lower_middle(const Tensor& x, int axis) {
  ValuesAndIndices middle = sorted_middle(x, axis);
  if (has_only_numbers(x)) return middle;
  const auto [largest, place] = x.detach().max(axis, true);  // which is the first NaN, if there is one
  const Tensor indices = inlay::where(largest.isnan(), place, middle.indices);
  return {x.gather(axis, indices), indices};
}

ValuesAndIndices lower_middle_number(const Tensor& x, int axis) {
  if (has_only_numbers(x)) return sorted_middle(x, axis);
  const Tensor ranks = (count_numbers(x, axis) - 1).clamp_min(0).bitwise_right_shift(1);
  const Tensor indices = sorted_part(x.detach(), axis, 0, (x.size(axis) + 1) / 2).indices.gather(axis, ranks);
  return {x.gather(axis, indices), indices};
}

// As for max(), ties share the gradient.
template <class Pick>
Tensor middle_of_all(const Tensor& x, const Pick& pick) {
  if (x.numel() == 0 && is_floating_point(x.dtype())) return x.mean();
  Tensor middle = picked_along(x.detach().flatten(), 0, false, pick).values.detach();
  if (Record record{middle, {x}}) {
    record([saved = record.save(x), y = record.save(middle)](Backward& b) {
      const Tensor ties = (saved.get() == y.get()) | (saved.get().isnan() & y.get().isnan());
      b.give(0, inlay::where(ties, widened(b.grad()) / ties.sum(), 0));
    });
  }
  return middle;
}

Tensor checked_shares(const Operand& q, Device device) {
  constexpr const char* out_of_range = "q must be from 0 to 1";
  if (q.is_number()) {
    if (!(q.number().real() >= 0 && q.number().real() <= 1) || q.number().imag() != 0)
      fail("{}, not {}", out_of_range, q.number().real());
    return full({}, q.number().real(), {float64, device});
  }
  const Tensor& shares = q.tensor();
  if (shares.dim() > 1) fail("q must be a number or a vector, but its shape is {}", shares.shape());
  require_floating(shares, "q");
  require_device(q, device);
  const Tensor is_valid = (shares >= 0) & (shares <= 1);
  require_none(~is_valid, out_of_range);
  return shares.where(is_valid, 0).to(device);
}

// q * last. Where q is only the rounding of a share that would give a whole number, it gives that.
Tensor rank_for(const Tensor& q, const Tensor& last) {
  Tensor rank = q.to(float64) * last;
  if (q.dtype() == float64) return rank;
  const Tensor whole = rank.detach().round();
  const Tensor is_meant_whole = (whole / last).to(q.dtype()) == q;
  return rank + inlay::where(is_meant_whole, whole - rank.detach(), 0);
}

// Where a difference is not finite, lerp would give NaN.
Tensor between(const Tensor& low, const Tensor& high, const Tensor& weight) {
  const Tensor blend = inlay::where(weight == 0, low, low * (1 - weight) + high * weight);
  return inlay::where((high - low).isfinite(), low.lerp(high, weight), blend);
}

Tensor interpolated(const Tensor& sorted, const Tensor& rank, std::string_view interpolation) {
  const auto at = [&](const Tensor& whole) { return sorted.gather(-1, whole.to(int64)); };
  if (interpolation == "lower") return at(rank.floor());
  if (interpolation == "higher") return at(rank.ceil());
  if (interpolation == "nearest") return at(rank.round());
  if (interpolation != "linear" && interpolation != "midpoint")
    fail(R"(the interpolation must be "linear", "lower", "higher", "nearest" or "midpoint", not "{}")", interpolation);
  const Tensor weight = interpolation == "linear" ? rank - rank.floor() : full_like(rank, 0.5);
  return between(at(rank.floor()), at(rank.ceil()), weight.to(sorted.dtype()));
}

Tensor quantiles(const Tensor& x, const Operand& q, const Axes& axes, bool keepdim, std::string_view interpolation,
                 bool skips_nan) {
  require_floating(x, "the tensor");
  const Reducing reducing(x, axes, keepdim);
  if (reducing.count == 0) fail("there is nothing to choose from: an axis to reduce is empty in {}", x.shape());
  const Tensor shares = checked_shares(q, x.device());
  const Tensor sorted = ReducedLast(x.shape(), reducing.set).rows_of(widened(x)).sort().values;

  // NaNs are at the end, and a row that has one gives its last element unless they are skipped.
  const Tensor ends_in_nan = sorted.narrow(-1, -1, 1).isnan();
  const Tensor last =
      skips_nan ? (count_numbers(sorted, -1) - 1).clamp_min(0) : full_like(ends_in_nan, reducing.count - 1, {int64});
  Tensor rank = rank_for(with_an_axis(shares), last);
  if (!skips_nan) rank = inlay::where(ends_in_nan, last, rank);
  const Tensor found = interpolated(sorted, rank, interpolation).to(x.dtype()).movedim(-1, 0);
  return found.reshape(joined(shares.shape(), reducing.shape)).contiguous();
}

ValuesAndIndices commonest(const Tensor& x, int axis) {
  const auto [sorted, order] = x.detach().transpose(axis, -1).sort();
  const Tensor places = counting(x.size(axis), x);
  const Tensor starts = inlay::where(starts_of_runs(sorted, impl(x).rank() - 1), places, 0).cummax(-1).values;
  const Tensor end_of_longest = (places - starts).argmax(-1, true);
  const Tensor indices = order.gather(-1, end_of_longest).transpose(axis, -1).contiguous();
  return {x.gather(axis, indices), indices};
}

}  // namespace

Tensor core::op_median(const Tensor& x) { return middle_of_all(x, lower_middle); }

ValuesAndIndices core::op_median(const Tensor& x, int64_t axis, bool keepdim) {
  return picked_along(x, axis, keepdim, lower_middle);
}

Tensor core::op_nanmedian(const Tensor& x) { return middle_of_all(x, lower_middle_number); }

ValuesAndIndices core::op_nanmedian(const Tensor& x, int64_t axis, bool keepdim) {
  return picked_along(x, axis, keepdim, lower_middle_number);
}

Tensor core::op_quantile(const Tensor& x, const Operand& q, const Axes& axes, bool keepdim,
                         std::string_view interpolation) {
  return quantiles(x, q, axes, keepdim, interpolation, false);
}

Tensor core::op_nanquantile(const Tensor& x, const Operand& q, const Axes& axes, bool keepdim,
                            std::string_view interpolation) {
  return quantiles(x, q, axes, keepdim, interpolation, true);
}

ValuesAndIndices core::op_mode(const Tensor& x, int64_t axis, bool keepdim) {
  return picked_along(x, axis, keepdim, commonest);
}

}  // namespace inlay
