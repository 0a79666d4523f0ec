// What the ops that need an order share.
#pragma once

#include "ops/composing.h"

namespace inlay::core {

// `count` elements from `first` of a stable sort along an axis, which exists. The values have a gradient.
ValuesAndIndices sorted_part(const Tensor& x, int axis, int64_t first, int64_t count, bool descending = false);

// Where an element differs from the one before it along an axis, or is the first. NaNs count as equal.
Tensor starts_of_runs(const Tensor& x, int axis);

// Runs an op along an axis of a tensor that may be 0-d, whose results have size 1 there; and drops that unless asked.
template <class Pick>
ValuesAndIndices picked_along(const Tensor& given, int64_t axis, bool keepdim, const Pick& pick) {
  require_ordered(given);
  const int along = wrap_axis(axis, impl(given).rank());
  const Tensor x = with_an_axis(given);
  if (x.size(along) == 0) fail("there is nothing to choose from: axis {} is empty in {}", along, x.shape());
  ValuesAndIndices out = pick(x, along);
  if (keepdim && given.dim() > 0) return out;
  return {out.values.squeeze(along), out.indices.squeeze(along)};
}

}  // namespace inlay::core
