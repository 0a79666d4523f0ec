#include "transforms/liveness.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "autograd/anomaly.h"
#include "inlay/creation.h"
#include "ops/reduction/scaling.h"
#include "transforms/variables.h"

namespace inlay::core {
namespace {

// An op would take longer to start than this takes to finish.
constexpr int64_t most_to_scan = 2048;

template <class T>
bool has_no_zero(const Impl& t) {
  const auto* first = reinterpret_cast<const T*>(t.view().data);
  return std::find(first, first + t.numel(), T{0}) == first + t.numel();
}

// Nothing unless it can be read in place. A mask of any size can, since a search for a byte is fast.
std::optional<bool> scan_for_nonzero(const Impl& t) {
  if (t.numel() == 0) return true;
  if (t.is_lazy() || !is_host(t.device()) || !t.layout.is_row_major()) return std::nullopt;
  if (t.dtype == bool_) return std::memchr(t.view().data, 0, t.numel()) == nullptr;
  if (t.numel() > most_to_scan) return std::nullopt;
  if (t.dtype == float32) return has_no_zero<float>(t);
  if (t.dtype == float64) return has_no_zero<double>(t);
  return std::nullopt;
}

Tensor live_zeros(const Tangent& tangent) { return live_in_both(tangent.live, tangent.change == 0); }

// A product, so that its own derivatives are NaN there too.
Tensor with_nan_at(const Tensor& change, const Tensor& places) {
  const Tensor factor = [&] {
    const Unjudged unjudged;
    return full({}, NAN, {real_dtype(change.dtype())}).where(places, 1);
  }();
  return change * factor;
}

// Where a live zero of an operand meets a slope that is not finite. Undefined if there is known to be none.
Tensor hidden_poles(const TangentMap& map, std::span<const Tangent> tangents) {
  const NoGrad no_grad;
  const Unjudged unjudged;
  Tensors units;
  bool may_hide = false;
  for (const Tangent& tangent : tangents) {
    Tensor& unit = units.emplace_back();
    if (!tangent.defined() || is_known_nonzero(tangent.change)) continue;
    const Tensor zeros = live_zeros(tangent);
    if (is_known_clear(zeros)) continue;
    unit = marked(tangent.change, zeros, 1);
    may_hide = true;
  }
  const Tensor slopes = may_hide ? map(units) : Tensor();
  return slopes.defined() ? ~slopes.isfinite() : Tensor();
}

Tensor reached_by_probe(const TangentMap& map, std::span<const Tangent> tangents) {
  const NoGrad no_grad;
  const Unjudged unjudged;
  Tensors probes;
  for (const Tangent& tangent : tangents)
    probes.push_back(tangent.defined() ? marked(tangent.change, tangent.live, NAN) : Tensor());
  return map(probes) != 0;
}

// 1 where the mask is set, in the factor's dtype.
Tensor indicator(const Factor& factor, const Tensor& mask) {
  const Tensor& like = factor.value;
  if (!mask.defined()) return ones(factor.uniform, {like.dtype(), like.device()});
  return mask.to(like.dtype()).expand(like.shape());
}

// Where it does not mask out what it multiplies. Weights seldom have a zero, and then a product with one column will
// do.
Tensor support_of(const Factor& factor) {
  const Tangent& tangent = factor.tangent;
  if ((tangent.defined() && !tangent.live.defined()) || is_known_nonzero(factor.value)) return {};
  return tangent.defined() ? tangent.live | (factor.value != 0) : factor.value != 0;
}

}  // namespace

bool is_known_nonzero(const Tensor& t) {
  const Tensor plain = underlying(t);
  const AtLevel outside(nullptr);
  if (!can_peek(plain)) return false;
  impl(plain).storage->complete();
  if (const std::optional<bool> found = scan_for_nonzero(impl(plain))) return *found;
  return is_known_clear(plain == 0);
}

bool is_plainly_nonzero(const Tensor& t) {
  const Proxy* proxy = proxy_of(t);
  return scan_for_nonzero(proxy != nullptr ? impl(underlying(t)) : impl(t)).value_or(false);
}

bool has_next_derivative(const Tensor& t) { return has_tangent(t) || (thread_state.grad && has_history(t)); }

Tangent given_tangent(const Tensor& direction) {
  if (is_plainly_nonzero(direction)) return {direction};
  // One wait spares every later op a mask that nothing could then look at.
  if (!can_peek(underlying(direction)) && !is_set_anywhere(direction == 0)) return {direction};
  return {direction, direction != 0};
}

Tensor marked(const Tensor& like, const Tensor& mask, double number) {
  const Tensor mark = full({}, number, {like.dtype(), like.device()});
  return (mask.defined() ? mark.where(mask, 0) : mark).expand(like.shape());
}

Tensor live_in_either(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return {};
  return &impl(a) == &impl(b) ? a : a | b;
}

Tensor live_in_both(const Tensor& live, const Tensor& kept) { return live.defined() ? live & kept : kept; }

Tensor live_in_any(std::span<const Tangent> tangents) {
  Tensor any = zeros({}, {bool_});
  for (const Tangent& tangent : tangents) {
    if (tangent.defined()) any = live_in_either(any, tangent.live.defined() ? tangent.live.any() : Tensor());
  }
  return any;
}

Tangent operator+(const Tangent& a, const Tangent& b) {
  if (!a.defined()) return b;
  if (!b.defined()) return a;
  return {a.change + b.change, live_in_either(a.live, b.live)};
}

Tangent selected(const Tangent& tangent, const Tensor& kept) {
  if (!tangent.defined()) return {};
  return {tangent.change.where(kept, 0), live_in_both(tangent.live, kept)};
}

Tensor spoiled(const Tangent& tangent, const Tensor& poles) {
  return is_known_clear(poles) ? tangent.change : with_nan_at(tangent.change, poles & live_zeros(tangent));
}

Tensor mapped_change(const TangentMap& map, std::span<const Tangent> tangents, bool has_poles) {
  Tensors changes;
  changes.reserve(tangents.size());
  for (const Tangent& tangent : tangents) changes.push_back(tangent.change);
  const Tensor change = map(changes);
  const Tensor poles = change.defined() && has_poles ? hidden_poles(map, tangents) : Tensor();
  return poles.defined() ? with_nan_at(change, poles) : change;
}

Tangent mapped_tangent(const TangentMap& map, std::span<const Tangent> tangents, MapTraits traits) {
  Tangent out = {mapped_change(map, tangents, traits.has_poles)};
  if (!out.defined()) return out;
  const auto is_all_live = [](const Tangent& t) { return t.defined() && !t.live.defined() && t.change.numel() > 0; };
  if (!traits.masks_out && std::ranges::all_of(tangents, is_all_live)) return out;
  if (!is_known_nonzero(out.change)) out.live = reached_by_probe(map, tangents);
  return out;
}

// A probe of NaNs would pass through the zeros of a constant, so this counts the products that are live.
Tangent tangent_of_bilinear(const Bilinear& map, const Factor& a, const Factor& b) {
  Tangent out;
  if (a.tangent.defined()) out = {map(a.tangent.change, b.value)};
  if (b.tangent.defined()) out = out + Tangent{map(a.value, b.tangent.change)};
  if (!out.defined() || is_known_nonzero(out.change)) return out;
  const NoGrad no_grad;
  const Unjudged unjudged;
  if (a.tangent.defined()) out.live = map(indicator(a, a.tangent.live), indicator(b, support_of(b))) != 0;
  if (b.tangent.defined()) {
    const Tensor by_second = map(indicator(a, support_of(a)), indicator(b, b.tangent.live)) != 0;
    out.live = a.tangent.defined() ? out.live | by_second : by_second;
  }
  return out;
}

}  // namespace inlay::core
