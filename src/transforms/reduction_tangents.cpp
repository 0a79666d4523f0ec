// The rules of jvp for reductions. Those whose gradient rule would cost several times the op have one of their own.
#include <cmath>

#include "ops/elementwise/absorbing.h"
#include "ops/masked/packed.h"
#include "ops/reduction/scaling.h"
#include "transforms/tangents.h"

namespace inlay::core {
namespace {

bool are_last_axes(const Shape& axes, int rank) { return rank > 0 && std::ranges::min(axes) == rank - rank_of(axes); }

// Ties share the tangent, as they do a gradient.
Tensors of_largest(const Parts& parts, const Shape& axes) {
  const Tensor& x = parts.values[0];
  const Tensor y = parts.value();
  const int rank = impl(x).rank();
  const Shape kept = reduced_shape(x.shape(), axis_set(axes, rank), true);
  Tensor wins = x == y.reshape(kept);
  if (!is_known_clear(y.isnan())) wins = wins | x.isnan();
  impl(wins).storage->complete();  // it is read twice
  // With no ties only the winners' tangents need be read. Putting them in the order of the results pays if they are
  // few.
  const bool are_in_order = are_last_axes(axes, rank);
  if (can_peek(wins) && proxy_of(wins) == nullptr && (are_in_order || y.numel() * 16 <= x.numel())) {
    const Packed winners(wins, x.shape(), {0, rank}, x.device());
    const auto pick = [&](const Tensor& change) {
      const Tensor picked = select_all(change, winners);
      if (are_in_order) return picked.reshape(y.shape());
      const Tensor places = select_all(counting(y.numel(), wins).reshape(kept).expand(x.shape()), winners);
      return picked.index_put({places}, picked).reshape(y.shape());
    };
    if (winners.count() == y.numel()) return parts.results(y, pick, masks_nothing);
  }
  const auto average = [&](const Tensor& change) {
    return (widened(change).where(wins, 0).sum(axes) / wins.sum(axes)).reshape(y.shape());
  };
  return parts.results(y, average, masks_nothing);
}

// The sum of x * dx, over the length. None if either is 0, or is so large or small that a step may have left the range.
Tensors of_moderate_length(const Parts& parts, const Shape& axes) {
  const Tensor& x = parts.values[0];
  if (is_half(x.dtype()) || !can_peek(underlying(x))) return {};
  const Tensor total = (parts.tangents[0].change * x).sum(axes);
  if (!is_known_moderate(total.abs())) return {};
  const Tensor y = parts.value();
  return is_known_moderate(y) ? parts.results(y, {total.reshape(y.shape()) / y}) : Tensors();
}

// Along one axis, or all.
Tensors of_log_sum_exp(const Parts& parts, const Shape& axes) {
  const Tensor y = parts.value();
  const Tensor x = widened(parts.values[0]);
  const Tensor shares = axes.size() == 1 ? softmax(x, axes[0]) : softmax(x.flatten(), 0).reshape(x.shape());
  const auto map = [&](const Tensor& change) { return absorbing_mul(change, shares).sum(axes).reshape(y.shape()); };
  return parts.results(y, map, masks_nothing);
}

Tensors by_reduction_rule(const Invocation& call, Level& level) {
  const std::string_view name = call.name();
  const Tensor& x = call.tensors()[0];
  const std::optional<Shape> found = is_complex(x.dtype()) || x.numel() == 0 ? std::nullopt : working_axes(call);
  if (!found) return by_gradient_rule(level, std::cref(call), call.tensors());
  const Shape& axes = *found;
  const Parts parts(call, level);
  if (is_among(name, {"amax", "amin"})) return of_largest(parts, axes);
  if (name == "logsumexp" && (axes.size() == 1 || rank_of(axes) == x.dim())) return of_log_sum_exp(parts, axes);
  const double* p = name == "norm" ? call.find<double>("p") : nullptr;
  if (p != nullptr && *p == 2) {
    if (Tensors results = of_moderate_length(parts, axes); !results.empty()) return results;
  }
  if (name == "prod") {
    const auto sum = [&](const Tensor& terms) { return terms.sum(axes, *call.find<bool>("keepdim")); };
    if (Tensors results = of_moderate_product(parts, sum); !results.empty()) return results;
  }
  // In one that picks elements, a slope of 0 is a mask.
  const bool is_smooth = is_among(name, {"logsumexp", "var", "std", "prod"}) || (p != nullptr && std::isfinite(*p));
  return is_smooth ? parts.by_gradient(Jacobian::of_reduction, axes) : parts.by_gradient();
}

}  // namespace

Tensors of_moderate_product(const Parts& parts, const std::function<Tensor(const Tensor&)>& sum) {
  const Tensor& x = parts.values[0];
  const bool can_look = is_final(x) && can_peek(x) && is_floating_point(x.dtype()) && !is_half(x.dtype());
  // A large factor would make its share vanish. One that is too small makes it overflow, which the last look sees.
  if (!can_look || x.numel() == 0 || !is_known_moderate(x.abs().amax())) return {};
  const Tensor y = parts.value();
  if (!is_known_moderate(y.abs())) return {};
  const auto map = [&](const Tensors& changes) { return sum(changes[0] / x) * y; };
  Tangent tangent = mapped_tangent(map, {&parts.tangents[0], 1}, masks_nothing);
  return is_known_finite(tangent.change) ? parts.results(y, std::move(tangent)) : Tensors();
}

// Their own code would only get as far as a kernel, unless they are compositions.
Tensors reduction_with_tangent(const Invocation& call, Level& level) {
  if (is_among(call.name(), {"vector_norm", "nansum"})) return {};
  Tensors results = by_reduction_rule(call, level);
  return is_among(call.name(), {"norm", "std"}) ? with_cusp(level, std::move(results)) : results;
}

}  // namespace inlay::core
