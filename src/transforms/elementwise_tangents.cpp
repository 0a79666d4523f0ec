// The rules of jvp for elementwise ops. Each is a few more elementwise ops, which fuse with the value's.
#include <unordered_map>

#include "autograd/anomaly.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/derivatives.h"
#include "transforms/tangents.h"

namespace inlay::core {
namespace {

struct ElementwiseRule {
  Tensors (*run)(const Parts& parts, const TableGradient* derivative);
  const TableGradient* derivative = nullptr;
};

Tensors by_elementwise_gradient(const Invocation& call, Level& level) {
  const Tensors& in = call.tensors();
  Shape shape;
  for (const Tensor& t : in) {
    if (t.defined()) shape = broadcast_shapes(shape, t.shape());
  }
  bool is_diagonal = true;
  for (size_t i = 0; i < in.size(); ++i) {
    if (is_of(level, in[i]) && in[i].shape() != shape) is_diagonal = false;
    if ((in[i].defined() || call.has("exponent")) && is_complex(result_type({call.operand(i, in[i])})))
      is_diagonal = false;
  }
  return by_gradient_rule(level, std::cref(call), in, is_diagonal ? Jacobian::symmetric : Jacobian::any);
}

Tensors of_composition(const Parts& /*parts*/, const TableGradient* /*derivative*/) { return {}; }

// Its result is a mask, or is constant between its jumps.
Tensors of_flat_op(const Parts& parts, const TableGradient* /*derivative*/) {
  return parts.call.with_tensors(parts.values);
}

Tensors of_sign(const Parts& parts, const TableGradient* derivative) {
  const bool turns = is_complex(parts.values[0].dtype());
  return turns ? by_elementwise_gradient(parts.call, parts.level) : of_flat_op(parts, derivative);
}

Tensors of_activation(const Parts& parts, const TableGradient* /*derivative*/) {
  return parts.by_gradient(Jacobian::of_activation);
}

Tensors of_sum(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  return parts.results(y, parts.tangents[0] + parts.tangents[1]);
}

Tangent difference(const Tangent& a, const Tangent& b) {
  if (!b.defined()) return a;
  if (!a.defined()) return {-b.change, b.live};
  return {a.change - b.change, live_in_either(a.live, b.live)};
}

Tensors of_difference(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  return parts.results(y, difference(parts.tangents[0], parts.tangents[1]));
}

// The tangent of one factor, times the other. The zeros of a factor that is a constant are a mask.
Tangent term_of_product(const Parts& parts, size_t place) {
  const Tangent& tangent = parts.tangents[place];
  if (!tangent.defined()) return {};
  const Operand other = parts.operand(1 - place);
  if (parts.tangents[1 - place].defined()) return {absorbing_mul(tangent.change, other), tangent.live};
  if (other.is_number()) {
    const bool is_zero = other.number().real() == 0 && other.number().imag() == 0;
    return is_zero ? Tangent() : Tangent{absorbing_mul(tangent.change, other), tangent.live};
  }
  const Tensor term = chain_constant(tangent.change, conjugate(other));
  if (is_plainly_nonzero(other.tensor())) return {term, tangent.live};
  return {term, live_in_both(tangent.live, other.tensor() != 0)};
}

Tensors of_product(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  return parts.results(y, term_of_product(parts, 0) + term_of_product(parts, 1));
}

// For a divisor that is 0 at a pole. An ordinary quotient is NaN for a live zero, and needs no look for poles.
Tangent over(const Tangent& tangent, const Tensor& divisor) {
  if (tangent.live.defined() && has_next_derivative(tangent.change))
    return {absorbing_div(spoiled(tangent, divisor == 0), divisor), tangent.live};
  const Unjudged unjudged;  // DetectAnomaly must not see the elements that are masked out
  const Tensor quotient = widened(tangent.change) / divisor;
  return {tangent.live.defined() ? quotient.where(tangent.live, 0) : quotient, tangent.live};
}

Tensors of_quotient(const Parts& parts, const TableGradient* /*derivative*/) {
  const bool rounds = parts.call.op().checks_values;
  if (rounds) return by_elementwise_gradient(parts.call, parts.level);
  const Tensor y = parts.value();
  const Tangent& of_divisor = parts.tangents[1];
  const Tangent& of_dividend = parts.tangents[0];
  if (!of_divisor.defined())
    return parts.results(y, {absorbing_div(of_dividend.change, parts.operand(1)), of_dividend.live});
  const Tangent top = difference(of_dividend, {absorbing_mul(of_divisor.change, y), of_divisor.live});
  return parts.results(y, over(top, parts.values[1]));
}

Tensors of_power(const Parts& parts, const TableGradient* /*derivative*/) {
  const Operand exponent = parts.operand(1);
  if (!exponent.is_number() || exponent.number().imag() != 0) return by_elementwise_gradient(parts.call, parts.level);
  const double n = exponent.number().real();
  const Tensor y = parts.value();
  if (n == 0) return {y};
  const Tangent& tangent = parts.tangents[0];
  const Tensor x = widened(parts.values[0]);
  const Tensor change = n < 1 ? spoiled(tangent, x == 0) : tangent.change;
  const Unjudged unjudged;  // the slope may be infinite where it is masked out
  return parts.results(y, {absorbing_mul(change, n * (n == 2 ? x : x.pow(n - 1))), tangent.live});
}

// These two could go by the table, but are common enough to spare the look for poles.
Tensors of_root(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  return parts.results(y, over(parts.tangents[0], 2 * (is_half(y.dtype()) ? widened(parts.values[0]).sqrt() : y)));
}

Tensors of_logarithm(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  return parts.results(y, over(parts.tangents[0], parts.values[0]));
}

// A gradient is the conjugate of the slope, times the incoming one.
Tensors of_unary_in_table(const Parts& parts, const TableGradient* derivative) {
  const Unary& unary = *derivative->unary;
  const Tensor y = parts.value();
  const bool has_result = unary.keeps == Keeps::result && !is_half(y.dtype());
  Tensor kept = has_result ? y : widened(parts.values[0]);
  if (unary.keeps == Keeps::result && !has_result) kept = parts.call.first_result({kept});
  const Tangent& tangent = parts.tangents[0];
  const bool may_hide_pole = unary.poles != nullptr && !is_plainly_nonzero(tangent.change);
  const Tensor change = may_hide_pole ? spoiled(tangent, unary.poles(kept)) : tangent.change;
  if (unary.gradient_functor && y.dtype() == kept.dtype() && is_final(change) && is_final(kept) &&
      !is_complex(y.dtype()))
    return parts.results(y, {map(*unary.gradient_functor, {change, kept}, y.dtype(), y.dtype()), tangent.live});
  if (!is_complex(y.dtype())) return parts.results(y, {unary.gradient(change, kept), tangent.live});
  return parts.results(y, {unary.gradient(change.conj(), kept).conj(), tangent.live});
}

Tensors of_binary_in_table(const Parts& parts, const TableGradient* derivative) {
  const Tensor y = parts.value();
  const Tensor a = as_tensor(parts.operand(0), computed(y.dtype()));
  const Tensor b = as_tensor(parts.operand(1), computed(y.dtype()));
  const size_t sloped = parts.call.name() == "copysign" ? 1 : 2;
  Tangent total;
  for (size_t place = 0; place < sloped; ++place) {
    const Tangent& tangent = parts.tangents[place];
    if (tangent.defined()) total = total + Tangent{derivative->binary[place](tangent.change, a, b), tangent.live};
  }
  Tensors results = parts.results(y, total);
  return parts.call.name() == "hypot" ? with_cusp(parts.level, results) : results;
}

Tensors of_lerp(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  const auto wide = [&](size_t place) { return as_tensor(parts.operand(place), computed(y.dtype())); };
  const auto times = [](const Tangent& t, const Tensor& slope) {
    return Tangent{absorbing_mul(t.change, slope), t.live};
  };
  const auto& [of_start, of_end, of_weight] = parts.tangents;
  Tangent total;
  if (of_start.defined()) total = times(of_start, 1 - wide(2));
  if (of_end.defined()) total = total + times(of_end, wide(2));
  if (of_weight.defined()) total = total + times(of_weight, wide(1) - wide(0));
  return parts.results(y, total);
}

Tensors of_abs(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor& x = parts.values[0];
  if (is_complex(x.dtype())) return with_cusp(parts.level, by_elementwise_gradient(parts.call, parts.level));
  const Tensor y = parts.value();
  return parts.results(y, {absorbing_mul(parts.tangents[0].change, x.sign()), parts.tangents[0].live});
}

Tensors of_relu(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  return parts.results(y, selected(parts.tangents[0], y != 0));
}

// A half type is compared with a bound that has been rounded to it, which the gradient rule knows how to do.
Tensors of_clamp(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor& x = parts.values[0];
  const bool has_constant_bounds = !parts.tangents[1].defined() && !parts.tangents[2].defined();
  if (!has_constant_bounds || is_half(x.dtype())) return by_elementwise_gradient(parts.call, parts.level);
  const Tensor y = parts.value();
  const auto bound = [&](size_t place, std::string_view name) {
    const std::optional<Operand>& given = *parts.call.find<std::optional<Operand>>(name);
    return parts.values[place].defined() ? std::optional<Operand>(parts.values[place]) : given;
  };
  const std::optional<Operand> low = bound(1, "min");
  const std::optional<Operand> high = bound(2, "max");
  Tensor is_cut = low ? lt(x, *low) : Tensor();
  if (high) is_cut = is_cut.defined() ? is_cut | gt(x, *high) : gt(x, *high);
  return parts.results(y, selected(parts.tangents[0], ~is_cut));
}

// Ties share the tangent, as they do a gradient.
Tensors of_extreme(const Parts& parts, const TableGradient* /*derivative*/) {
  const Operand a = parts.operand(0);
  const Operand b = parts.operand(1);
  if (is_half(result_type({a, b}))) return by_elementwise_gradient(parts.call, parts.level);
  const Tensor y = parts.value();
  const bool is_larger = parts.call.name() == "maximum";
  Tangent total;
  if (parts.tangents[0].defined()) total = selected(parts.tangents[0], ~(is_larger ? lt(a, b) : gt(a, b)));
  if (parts.tangents[1].defined()) total = total + selected(parts.tangents[1], ~(is_larger ? gt(a, b) : lt(a, b)));
  return parts.results(y, {where(eq(a, b), total.change * 0.5, total.change), total.live});
}

Tensors of_choice(const Parts& parts, const TableGradient* /*derivative*/) {
  const Tensor y = parts.value();
  if (!is_differentiable(y.dtype())) return {y};
  const bool is_where = parts.call.name() == "where";
  const Tensor& mask = parts.values[is_where ? 0 : 1];
  const Tangent& if_set = parts.tangents[is_where ? 1 : 2];
  const Tangent& if_clear = parts.tangents[is_where ? 2 : 0];
  if (!if_clear.defined()) return parts.results(y, selected(if_set, lazy_clone(mask)));
  if (!if_set.defined()) return parts.results(y, selected(if_clear, ~mask));

  const auto or_true = [](const Tensor& live) { return live.defined() ? Operand(live) : Operand(true); };
  const bool have_one_mask = Handle::referent(if_set.live) == Handle::referent(if_clear.live);
  const Tensor live = have_one_mask ? if_set.live : where(mask, or_true(if_set.live), or_true(if_clear.live));
  return parts.results(y, {where(mask, if_set.change, if_clear.change), live});
}

const ElementwiseRule* elementwise_rule_for(const Invocation& call) {
  static const auto* const by_name = [] {
    auto* all = new std::unordered_map<std::string_view, ElementwiseRule>{
        {"add", {of_sum}},         {"sub", {of_difference}},  {"mul", {of_product}},  {"div", {of_quotient}},
        {"pow", {of_power}},       {"abs", {of_abs}},         {"relu", {of_relu}},    {"clamp", {of_clamp}},
        {"maximum", {of_extreme}}, {"minimum", {of_extreme}}, {"where", {of_choice}}, {"masked_fill", {of_choice}},
        {"sqrt", {of_root}},       {"log", {of_logarithm}},   {"sign", {of_sign}},    {"lerp", {of_lerp}}};
    for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge", "isnan", "isinf", "isfinite", "signbit", "floor",
                             "ceil", "trunc", "round"})
      all->emplace(name, ElementwiseRule{of_flat_op});
    for (const char* name : {"square", "reciprocal", "clamp_min", "clamp_max", "max", "min", "relu6"})
      all->emplace(name, ElementwiseRule{of_composition});
    for (const char* name : {"gelu", "silu", "mish", "softplus", "logsigmoid", "leaky_relu", "elu", "selu", "hardtanh",
                             "hardsigmoid", "hardswish"})
      all->emplace(name, ElementwiseRule{of_activation});
    for (const TableGradient& derivative : gradients_in_the_table())
      all->emplace(derivative.op,
                   ElementwiseRule{derivative.unary ? of_unary_in_table : of_binary_in_table, &derivative});
    return all;
  }();
  const auto found = by_name->find(call.name());
  return found != by_name->end() ? &found->second : nullptr;
}

}  // namespace

Tensors elementwise_with_tangent(const Invocation& call, Level& level) {
  const ElementwiseRule* rule = elementwise_rule_for(call);
  return rule != nullptr ? rule->run(Parts(call, level), rule->derivative) : by_elementwise_gradient(call, level);
}

}  // namespace inlay::core
