// The rules of jvp for reductions. Each common one is a sum of the tangent times a formula, which is one more pass.
#include <cmath>

#include "ops/elementwise/absorbing.h"
#include "ops/reduction/scaling.h"
#include "ops/reduction/statistics.h"
#include "transforms/tangents.h"

namespace inlay::core {
namespace {

// A reduction of a real tensor, and its result.
struct Reduced {
  Reduced(const Parts& of, const Axes& over)
      : parts(of),
        axes(over),
        x(of.values[0]),
        y(of.value()),
        kept(y.reshape(reduced_shape(x.shape(), axis_set(axes, impl(x).rank()), true))) {}

  // A function gives the slopes, since they are fused into the sum only if nothing else holds them.
  template <class Slopes>
  Tensors by_slopes(const Slopes& slopes) const {
    const auto map = [&](const Tensor& change) { return absorbing_mul(change, slopes()).sum(axes).reshape(y.shape()); };
    return parts.results(y, map, masks_nothing);
  }
  Tensors by_gradient() const { return parts.by_gradient(Jacobian::of_reduction, axes); }

  const Parts& parts;
  const Axes& axes;
  const Tensor& x;
  Tensor y;
  Tensor kept;  // with the axes of x
};

// Ties share the tangent, as they do a gradient.
Tensors of_largest(const Reduced& r) {
  const bool has_no_nan = is_known_clear(r.y.isnan());
  const auto wins = [&] { return has_no_nan ? r.x == r.kept : (r.x == r.kept) | r.x.isnan(); };
  const Tensor winners = wins().sum(r.axes);
  const auto map = [&](const Tensor& change) {
    const Tensor total = widened(change).where(wins(), 0).sum(r.axes);
    return (total / winners).reshape(r.y.shape());
  };
  return r.parts.results(r.y, map, masks_nothing);
}

// The gradient rule is needed where the length is 0, or near an end of its dtype's range.
Tensors of_length(const Reduced& r) {
  if (is_half(r.y.dtype()) || !is_known_moderate(r.y)) return r.by_gradient();
  const Tensor inverse = 1 / r.kept;
  return r.by_slopes([&] { return r.x * inverse; });
}

Tensors of_spread(const Reduced& r) {
  constexpr double unit = 0.5;  // in which no deviation overflows
  const int64_t count = r.x.numel() / r.y.numel();
  const auto divisor = static_cast<double>(count - r.parts.call.find<VarOptions>("options")->correction);
  if (divisor <= 0) return r.by_gradient();
  if (r.parts.call.name() == "var")
    return r.by_slopes([&] { return deviations(r.x, r.axes, unit) * (2 / (divisor * unit)); });
  if (is_half(r.y.dtype()) || !is_known_moderate(r.y)) return r.by_gradient();
  const Tensor inverse = 1 / (r.kept * (divisor * unit));
  return r.by_slopes([&] { return deviations(r.x, r.axes, unit) * inverse; });
}

// The terms would add up to 1, but for the rounding of the result, which may be large beside their logarithms.
Tensors of_log_sum_exp(const Reduced& r) {
  if (is_half(r.y.dtype()) || !is_known_clear(~r.y.isfinite())) return r.by_gradient();
  const Tensor terms = (r.x - r.kept).exp();
  const auto map = [&](const Tensor& change) {
    const Tensor total = absorbing_mul(change, terms).sum(r.axes);
    return (total / terms.sum(r.axes)).reshape(r.y.shape());
  };
  return r.parts.results(r.y, map, masks_nothing);
}

Tensors by_reduction_rule(const Invocation& call, Level& level) {
  const std::string_view name = call.name();
  const Tensor& x = call.tensors()[0];
  const std::optional<Shape> found = is_complex(x.dtype()) || x.numel() == 0 ? std::nullopt : working_axes(call);
  if (!found) return by_gradient_rule(level, std::cref(call), call.tensors());
  const Axes axes = *found;
  const Parts parts(call, level);
  if (is_among(name, {"amax", "amin"})) return of_largest({parts, axes});
  // The rules below look at values, and would otherwise compute the result twice.
  const bool can_look = can_peek(underlying(x));
  if (name == "var" || (name == "std" && can_look)) return of_spread({parts, axes});
  if (name == "logsumexp" && can_look) return of_log_sum_exp({parts, axes});
  const double* p = name == "norm" ? call.find<double>("p") : nullptr;
  if (p != nullptr && *p == 2 && can_look) return of_length({parts, axes});
  // In one that picks elements, a slope of 0 is a mask.
  const bool is_smooth = is_among(name, {"logsumexp", "std", "prod"}) || (p != nullptr && std::isfinite(*p));
  return is_smooth ? parts.by_gradient(Jacobian::of_reduction, axes) : parts.by_gradient();
}

}  // namespace

// Their own code would only get as far as a kernel, unless they are compositions.
Tensors reduction_with_tangent(const Invocation& call, Level& level) {
  if (is_among(call.name(), {"vector_norm", "nansum"})) return {};
  Tensors results = by_reduction_rule(call, level);
  return is_among(call.name(), {"norm", "std"}) ? with_cusp(level, std::move(results)) : results;
}

}  // namespace inlay::core
