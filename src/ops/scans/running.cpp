// cummax, cummin, logcumsumexp and diff.
#include <limits>

#include "ops/composing.h"
#include "ops/declarations.h"
#include "ops/elementwise/unsigned.h"
#include "ops/indexed/gather_and_scatter.h"
#include "ops/scans/recurrence.h"

namespace inlay {

using namespace core;

namespace {

// Each round doubles the number of elements that every one stands for.
void compose_extremes(const ValuesAndIndices& out, const Tensor& lines, bool largest) {
  const int64_t length = lines.size(1);
  out.values.copy_(lines);
  out.indices.copy_(counting(length, lines).unsqueeze(1));
  for (int64_t reach = 1; reach < length; reach *= 2) {
    const auto earlier = [&](const Tensor& t) { return t.narrow(1, 0, length - reach); };
    const auto later = [&](const Tensor& t) { return t.narrow(1, reach, length - reach); };
    const Tensor holds = largest ? later(out.values) >= earlier(out.values) : later(out.values) <= earlier(out.values);
    const Tensor earlier_wins = (~holds & ~later(out.values).isnan()).clone();
    for (const Tensor& t : {out.values, out.indices}) later(t).masked_fill_(earlier_wins, earlier(t));
  }
}

ValuesAndIndices extremes_so_far(const Tensor& given, int axis, bool largest) {
  const Unrecorded unrecorded;
  const Tensor x = order_keys(given).to(is_floating_point(given.dtype()) ? computed(given.dtype()) : int64);
  const ValuesAndIndices out = {empty_like(x), empty_like(x, {int64})};
  if (x.numel() > 0) {
    const Tensor lines = as_lines(x, axis);
    const ValuesAndIndices to = {as_lines(out.values, axis), as_lines(out.indices, axis)};
    if (!impl(x).backend().scans().running_extreme(view_of(to.values), view_of(to.indices).as<int64_t>(),
                                                   view_of(lines), largest))
      compose_extremes(to, lines, largest);
  }
  return {from_order_keys(out.values, given.dtype()), out.indices};
}

ValuesAndIndices running_extremes(const Tensor& x, int64_t axis, bool largest) {
  require_ordered(x);
  const int along = wrap_axis(axis, impl(x).rank());
  if (x.dim() == 0) return {x.clone(), zeros_like(x, {int64})};
  ValuesAndIndices out = extremes_so_far(x, along, largest);
  record_as_gathered(out.values, x, along, out.indices);
  return out;
}

}  // namespace

ValuesAndIndices core::op_cummax(const Tensor& x, int64_t axis) { return running_extremes(x, axis, true); }

ValuesAndIndices core::op_cummin(const Tensor& x, int64_t axis) { return running_extremes(x, axis, false); }

// Each sum is kept in the unit of the largest term so far, so that none overflows or vanishes.
Tensor core::op_logcumsumexp(const Tensor& given, int64_t axis) {
  require_ordered(given);
  const DType dtype = inexact_dtype(given.dtype());
  const int along = wrap_axis(axis, impl(given).rank());
  const Tensor x = with_an_axis(given).to(computed(dtype));
  const double largest = dtype == float64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const Tensor shift = extremes_so_far(x, along, true).values.clamp_(-largest, largest);
  const Tensor sums = recurrence((previous(shift, along, -largest) - shift).exp(), (x - shift).exp(), along);
  return (sums.log() + shift).to(dtype).reshape(given.shape());
}

Tensor core::op_diff(const Tensor& given, int64_t n, int64_t axis, const Tensor& prepend, const Tensor& append) {
  if (given.dim() == 0) fail("a 0-d tensor has no axis to take differences along");
  if (n < 0) fail("the order cannot be negative, but is {}", n);
  const int along = wrap_axis(axis, impl(given).rank());
  if (n == 0) return given.clone();
  std::vector<Tensor> parts;
  for (const Tensor* part : {&prepend, &given, &append}) {
    if (!part->defined()) continue;
    parts.push_back(part->dim() == 0 ? part->expand(splice(given.shape(), along, 1, {1})) : *part);
  }
  Tensor x = parts.size() > 1 ? cat(parts, along) : parts[0];
  for (; n > 0 && x.size(along) > 0; --n) {
    const Tensor later = x.narrow(along, 1, x.size(along) - 1);
    const Tensor earlier = x.narrow(along, 0, x.size(along) - 1);
    x = x.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return x;
}

}  // namespace inlay
