// Random draws that need an order.
#include <bit>

#include "ops/creation/options.h"
#include "ops/declarations.h"
#include "ops/order/sorting.h"

namespace inlay {

using namespace core;

namespace {

Tensor with_replacement(const Tensor& weights, int64_t count) {
  const Tensor ends = (weights / weights.amax(-1, true)).cumsum(-1);
  const Tensor total = ends.narrow(-1, -1, 1);
  const Tensor draws = rand(splice(weights.shape(), impl(weights).rank() - 1, 1, {count}), {float64, weights.device()});
  // A draw that rounds up to the total goes to the last element that has any weight.
  return searchsorted(ends, draws * total, true).minimum(searchsorted(ends, total));
}

// Each element waits an exponential time, at the rate of its weight, and the first to arrive are drawn.
Tensor without_replacement(const Tensor& weights, int64_t count) {
  if (count > weights.size(-1)) fail("cannot draw {} of {} without replacement", count, weights.size(-1));
  require_none(weights.count_nonzero(-1) < count,
               "row {} has too few positive weights to draw so many without replacement");
  constexpr double above_zero = 0x1p-54;
  const Tensor waits = -(rand_like(weights) + above_zero).clamp_max(1 - 2 * above_zero).log();
  return (weights.log() - waits.log()).topk(count).indices;
}

}  // namespace

Tensor core::op_randperm(int64_t count, const Options& options) {
  const DType dtype = options.dtype.value_or(int64);
  if (count < 0) fail("the count cannot be negative, but is {}", count);
  if (count > 0 && digits_of(dtype) < 63 && (count - 1) >> digits_of(dtype) != 0)
    fail("{} cannot hold every integer below {}", dtype, count);
  // Keys that leave room for a place in 64 bits sort faster. They are used while at most one in 2^15 meets its equal.
  const int place_bits = std::bit_width(static_cast<uint64_t>(count));
  const int64_t reach = place_bits <= 24 ? INT64_MAX >> place_bits : INT64_MAX;
  return finished(randint(-reach, reach, {count}, {.device = options.device}).argsort().to(dtype), options);
}

Tensor core::op_multinomial(const Tensor& given, int64_t count, bool replacement) {
  const Unrecorded unrecorded;
  require_floating(given, "the weights");
  if (given.dim() < 1 || given.dim() > 2 || given.size(-1) == 0)
    fail("takes a vector of weights or rows of them, but the shape is {}", given.shape());
  if (count < 0) fail("the count cannot be negative, but is {}", count);
  const Tensor is_sound = given.isfinite() & (given >= 0);
  require_none(~is_sound.all(-1) | ~(given > 0).any(-1),
               "the weights of row {} must be finite and not negative, and one must be positive");
  const Tensor weights = given.to(float64);
  return replacement ? with_replacement(weights, count) : without_replacement(weights, count);
}

}  // namespace inlay
