// The rules of jvp. They multiply as gradient rules do, so that a tangent of 0 stays 0. See Note [Absorbing zeros].
#include <cmath>
#include <unordered_map>

#include "inlay/creation.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/derivatives.h"
#include "ops/reduction/scaling.h"
#include "transforms/rules.h"

namespace inlay::core {
namespace {

// An op's call, taken apart.
struct Parts {
  Parts(const Invocation& of, Level& at)
      : call(of), level(at), values(values_of(at, of.tensors())), tangents(tangents_of(at, of.tensors())) {}

  Operand operand(size_t place) const { return call.operand(place, values[place]); }
  Tensor tangent_or_zero(size_t place, DType dtype) const {
    return tangents[place].defined() ? tangents[place] : zeros({}, {dtype});
  }
  Tensors results(const Tensor& value, const Tensor& tangent) const {
    return {dual_result(level, shares_storage(value, values) ? value.clone() : value, tangent, tangents)};
  }

  const Invocation& call;
  Level& level;
  Tensors values;
  Tensors tangents;
};

// An undefined tensor stands for 0.
Tensor plus(const Tensor& a, const Tensor& b) {
  if (!a.defined()) return b;
  return b.defined() ? a + b : a;
}

Tensor minus(const Tensor& a, const Tensor& b) {
  if (!b.defined()) return a;
  return a.defined() ? a - b : -b;
}

// The tangent of one factor, times the other. The zeros of a factor that is a constant are a mask.
Tensor term_of_product(const Parts& parts, size_t place) {
  const Tensor& tangent = parts.tangents[place];
  if (!tangent.defined()) return {};
  const Operand other = parts.operand(1 - place);
  return parts.tangents[1 - place].defined() ? absorbing_mul(tangent, other)
                                             : chain_constant(tangent, conjugate(other));
}

Tensor tangent_of_quotient(const Parts& parts, const Tensor& y) {
  const Tensor by_divisor = parts.tangents[1].defined() ? absorbing_mul(parts.tangents[1], y) : Tensor();
  return absorbing_div(minus(parts.tangents[0], by_divisor), parts.operand(1));
}

// The exponent, if it is a real number for which x^(n - 1) has no pole.
std::optional<double> smooth_exponent(const Parts& parts) {
  if (parts.values[1].defined()) return std::nullopt;
  const Scalar n = parts.operand(1).number();
  return n.imag() == 0 && n.real() >= 2 ? std::optional(n.real()) : std::nullopt;
}

Tensor tangent_of_power(const Parts& parts, double n) {
  const Tensor x = widened(parts.values[0]);
  return absorbing_mul(parts.tangents[0], n * (n == 2 ? x : x.pow(n - 1)));
}

const TableGradient* derivative_of(const Invocation& call) {
  static const auto* const by_name = [] {
    auto* all = new std::unordered_map<std::string_view, const TableGradient*>;
    for (const TableGradient& derivative : gradients_in_the_table()) all->emplace(derivative.op, &derivative);
    return all;
  }();
  const auto found = by_name->find(call.name());
  if (found == by_name->end()) return nullptr;
  const std::string_view parameters = call.op().parameters;  // another op may have the same name
  return std::ranges::count(parameters, ' ') == (found->second->unary != nullptr ? 0 : 1) ? found->second : nullptr;
}

// A gradient is the conjugate of the slope, times the incoming one.
Tensor tangent_by_table(const Parts& parts, const TableGradient& derivative, const Tensor& y) {
  if (const Unary* unary = derivative.unary) {
    const bool has_result = unary->keeps == Keeps::result && !is_half(y.dtype());
    Tensor kept = has_result ? y : widened(parts.values[0]);
    if (unary->keeps == Keeps::result && !has_result) kept = parts.call.first_result({kept});
    return unary->gradient(parts.tangents[0].conj(), kept).conj();
  }
  const Tensor a = as_tensor(parts.operand(0), computed(y.dtype()));
  const Tensor b = as_tensor(parts.operand(1), computed(y.dtype()));
  Tensor total;
  for (size_t place = 0; place < 2; ++place) {
    if (parts.tangents[place].defined()) total = plus(total, derivative.binary[place](parts.tangents[place], a, b));
  }
  return total;
}

// A choice among its operands, by a mask.
Tensor tangent_of_choice(const Parts& parts, DType dtype) {
  const size_t mask = parts.call.name() == "where" ? 0 : 1;
  const Tensor first = parts.tangent_or_zero(1 - mask, dtype);
  const Tensor second = parts.tangent_or_zero(2, dtype);
  return mask == 0 ? first.where(parts.values[mask], second) : second.where(parts.values[mask], first);
}

Tensors elementwise_by_gradient(const Parts& parts) {
  const Tensors& values = parts.values;
  Shape shape;
  for (const Tensor& value : values) {
    if (value.defined()) shape = broadcast_shapes(shape, value.shape());
  }
  bool is_diagonal = !is_among(parts.call.name(), {"make_complex", "polar"});  // whose results alone are complex
  for (size_t i = 0; i < values.size(); ++i) {
    if (parts.tangents[i].defined() && values[i].shape() != shape) is_diagonal = false;
    if ((values[i].defined() || parts.call.has("exponent")) && is_complex(result_type({parts.operand(i)})))
      is_diagonal = false;
  }
  return by_gradient_rule(parts.level, std::cref(parts.call), parts.call.tensors(),
                          is_diagonal ? Jacobian::symmetric : Jacobian::any);
}

Tensors elementwise_with_tangent(const Parts& parts) {
  const std::string_view name = parts.call.name();
  const bool gives_a_mask = is_among(name, {"eq", "ne", "lt", "le", "gt", "ge", "isnan", "isinf", "isfinite"});
  if (gives_a_mask) return parts.call(parts.values);
  const TableGradient* derivative = derivative_of(parts.call);
  const std::optional<double> exponent = name == "pow" ? smooth_exponent(parts) : std::nullopt;
  const bool is_arithmetic = is_among(name, {"add", "sub", "mul", "div"}) && !parts.call.has("rounding");
  const bool is_choice = is_among(name, {"where", "masked_fill"});
  if (derivative == nullptr && !exponent && !is_arithmetic && !is_choice) return elementwise_by_gradient(parts);

  const Tensor y = parts.call.first_result(parts.values);
  if (!is_differentiable(y.dtype())) return {y};
  if (derivative != nullptr) return parts.results(y, tangent_by_table(parts, *derivative, y));
  if (exponent) return parts.results(y, tangent_of_power(parts, *exponent));
  if (is_choice) return parts.results(y, tangent_of_choice(parts, y.dtype()));
  if (name == "add") return parts.results(y, plus(parts.tangents[0], parts.tangents[1]));
  if (name == "sub") return parts.results(y, minus(parts.tangents[0], parts.tangents[1]));
  if (name == "mul") return parts.results(y, plus(term_of_product(parts, 0), term_of_product(parts, 1)));
  return parts.results(y, tangent_of_quotient(parts, y));
}

Tensors write_in_place(const Invocation& call, Level& level) {
  const bool adds = is_among(call.name(), {"add_", "sub_"});
  if (!adds && !is_among(call.name(), {"copy_", "fill_", "masked_fill_"})) return {};
  const Tensors& in = call.tensors();
  const size_t last = in.size() - 1;
  write_with_tangent(level, in[0], call.name() == "copy_" ? Operand(in[last]) : call.operand(last, in[last]), adds,
                     [&](const Tensor& target, const Operand& value) {
                       Tensors given = in;
                       given[0] = target;
                       given[last] = value.tensor();
                       call(given);
                     });
  return {in[0]};
}

Tensors linear_in_first(const Parts& parts) {
  const Tensor y = parts.call.first_result(parts.values);
  if (is_a_copy(parts.call) && shares_storage(y, parts.values)) return {parts.call.tensors()[0]};
  return parts.results(y, is_differentiable(y.dtype()) ? parts.call.first_result(parts.tangents) : Tensor());
}

Tensors joined_with_tangent(const Parts& parts) {
  const Tensor y = parts.call.first_result(parts.values);
  Tensors tangents;
  for (size_t i = 0; i < parts.values.size(); ++i) {
    const Tensor& value = parts.values[i];
    tangents.push_back(parts.tangents[i].defined() ? parts.tangents[i] : zeros_like(value, {y.dtype()}));
  }
  return parts.results(y, parts.call.first_result(tangents));
}

Tensors log_softmax_with_tangent(const Parts& parts) {
  const Tensor y = parts.call.first_result(parts.values);
  const int64_t axis = *parts.call.find<int64_t>("axis");
  const Tensor& tangent = parts.tangents[0];
  return parts.results(y, tangent - absorbing_mul(tangent, softmax(widened(parts.values[0]), axis)).sum(axis, true));
}

// Ties share the tangent, as they do a gradient.
Tensors extreme_with_tangent(const Parts& parts, const Axes& axes) {
  const Tensor y = parts.call.first_result(parts.values);
  const Tensor& x = parts.values[0];
  Tensor wins = x == y.reshape(reduced_shape(x.shape(), axis_set(axes, impl(x).rank()), true));
  if (!is_known_clear(y.isnan())) wins = wins | x.isnan();
  return parts.results(y, (widened(parts.tangents[0]).where(wins, 0).sum(axes) / wins.sum(axes)).reshape(y.shape()));
}

// Their own code would only get as far as a kernel.
Tensors reduction_with_tangent(const Parts& parts) {
  const Invocation& call = parts.call;
  const std::optional<Shape> axes = is_complex(parts.values[0].dtype()) ? std::nullopt : working_axes(call);
  if (axes && is_among(call.name(), {"amax", "amin"})) return extreme_with_tangent(parts, *axes);
  // In one that picks elements, a slope of 0 is a mask.
  const bool is_smooth = is_among(call.name(), {"logsumexp", "var", "std", "prod"}) ||
                         (axes && call.name() == "norm" && std::isfinite(*call.find<double>("p")));
  if (axes && is_smooth)
    return by_gradient_rule(parts.level, std::cref(call), call.tensors(), Jacobian::of_reduction, *axes);
  return by_gradient_rule(parts.level, std::cref(call), call.tensors());
}

// From a @ x = b. The right side that it solves for again holds vectors just if the first did.
Tensors solution_with_tangent(const Parts& parts) {
  const Tensor& a = parts.values[0];
  const Tensor x = parts.call.first_result(parts.values);
  Tensor moved;
  if (const Tensor& change = parts.tangents[0]; change.defined())
    moved = x.dim() < a.dim() ? change.matmul(x.unsqueeze(-1)).squeeze(-1) : change.matmul(x);
  return parts.results(x, parts.call.first_result({a, minus(parts.tangents[1], moved)}));
}

// A bias that has a tangent has been taken out by a rewrite, unless it is wrong.
Tensors convolution_with_tangent(const Parts& parts) {
  const Tensor y = parts.call.first_result(parts.values);
  const auto term = [&](const Tensor& x, const Tensor& weight) {
    return x.defined() && weight.defined() ? parts.call.first_result({x, weight, {}}) : Tensor();
  };
  return parts.results(y, plus(term(parts.tangents[0], parts.values[1]), term(parts.values[0], parts.tangents[1])));
}

}  // namespace

void write_with_tangent(Level& level, const Tensor& target, const Operand& value, bool adds, const LinearWrite& write) {
  const bool carries_tangent = is_differentiable(target.dtype()) && !thread_state.is_unrecorded;
  if (carries_tangent || is_of(level, target)) prepare_target(level, target);
  const Tensor tangent = tangent_of(level, value.tensor());
  write(value_of(level, target), value.tensor().defined() ? Operand(value_of(level, value.tensor())) : value);
  if (!carries_tangent || (adds && !tangent.defined())) return;
  write(tangent_of(level, target), tangent.defined() ? tangent : zeros({}, {target.dtype()}));
}

Tensors by_tangent_rule(const Invocation& call, Level& level) {
  const std::string_view name = call.name();
  const OpKind kind = call.op().kind;
  if (call.op().writes) return write_in_place(call, level);
  if ((kind == OpKind::view && !is_a_copy(call)) || kind == OpKind::creation) return {};
  const Parts parts(call, level);
  if (thread_state.is_unrecorded) return call(parts.values);
  if (kind == OpKind::elementwise) return elementwise_with_tangent(parts);
  if (is_a_copy(call) || is_among(name, {"sum", "mean", "cumsum", "tril", "triu"})) return linear_in_first(parts);
  if (is_among(name, {"argmax", "argmin", "argsort"})) return call(parts.values);
  if (is_among(name, {"eigh", "svd"})) return spectral_with_tangents(call, level);
  if (name == "solve") return solution_with_tangent(parts);
  if (name == "cat") return joined_with_tangent(parts);
  if (is_convolution(call)) return convolution_with_tangent(parts);
  if (is_among(name, {"softmax", "masked_softmax"}) || (name == "layer_norm" && call.has_one_tensor()))
    return by_gradient_rule(level, std::cref(call), call.tensors(), Jacobian::symmetric);
  if (name == "log_softmax") return log_softmax_with_tangent(parts);
  return kind == OpKind::reduction ? reduction_with_tangent(parts) : Tensors();
}

}  // namespace inlay::core
