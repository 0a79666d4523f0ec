// Elementwise ops on sharded tensors: each rank runs the ordinary op on its part, which fuses as it would alone.
#include <unordered_set>

#include "autograd/views.h"
#include "dist/spread.h"
#include "inlay/dist/sharded_ops.h"
#include "ops/creation/draws.h"
#include "tensor/impl.h"

namespace inlay {

using namespace core;
using namespace dist;
using detail::sharded_operands;

namespace {

// That of the first operand that is split along an axis on which it is not broadcast.
std::optional<Split> split_of_result(const std::vector<Value>& values, const Shape& shape) {
  for (const Value& value : values) {
    if (!value.is_split()) continue;
    const Split& own = value.spread.split;
    const int axis = own.axis + rank_of(shape) - rank_of(own.shape);
    if (own.shape[own.axis] == shape[axis]) return Split{shape, axis, own.parts};
  }
  return std::nullopt;
}

// A split operand that is broadcast along its axis is a single slice, which every rank needs.
Operand slice_for_all(Value value) {
  if (value.number) return *value.number;
  return as_common(value.spread);
}

// Whether a node leads to one from before `start`, other than those that are known.
bool has_other_source(const Node* node, std::unordered_set<const Node*> known, uint64_t start) {
  std::vector<const Node*> to_visit = {node};
  while (!to_visit.empty()) {
    node = to_visit.back();
    to_visit.pop_back();
    if (node == nullptr || !known.insert(node).second) continue;
    if (node->sequence < start) return true;
    for (const Ref<Node>& input : node->inputs) to_visit.push_back(input.get());
  }
  return false;
}

// Tensor's operators are found only if one side is a Tensor.
template <class Operator>
Sharded binary(const char* name, ShardedOperand& a, ShardedOperand& b) {
  const Caller caller = a.caller();
  const auto on_parts = [](std::vector<Operand>& parts) {
    if (parts[0].is_number()) return Operator()(std::move(parts[0]), std::move(Handle::tensor(parts[1])));
    return Operator()(std::move(Handle::tensor(parts[0])), std::move(parts[1]));
  };
  return detail::map_parts(name, sharded_operands(std::move(a), std::move(b)), on_parts, caller);
}

template <class Function>
Sharded unary_with(const char* name, ShardedOperand x, Function f, Caller caller) {
  const auto on_parts = [f](std::vector<Operand>& parts) { return f(detail::tensor_in(parts[0])); };
  return detail::map_parts(name, sharded_operands(std::move(x)), on_parts, caller);
}

Sharded unary(const char* name, ShardedOperand x, Tensor (*f)(const Tensor&, Caller), Caller caller) {
  return unary_with(
      name, std::move(x), [&](const Tensor& part) { return f(part, caller); }, caller);
}

}  // namespace

const Tensor& detail::tensor_in(const Operand& operand) {
  if (operand.is_number()) fail("got a number where a tensor is needed");
  return operand.tensor();
}

Sharded detail::map_parts(const char* op, std::vector<ShardedOperand> operands, const PartsFunction& f, Caller caller) {
  const Scope scope(op, caller);
  std::vector<Value> values = admit(operands);
  const Ref<ProcessGroup> held = values[0].spread.process_group;  // the values are used up below
  ProcessGroup& process_group = *held;
  Shape shape;
  for (const Value& value : values) shape = broadcast_shapes(shape, value.shape());
  const std::optional<Split> split = split_of_result(values, shape);

  std::vector<Operand> parts;
  parts.reserve(values.size());
  for (Value& value : values)
    parts.push_back(split ? share_of(std::move(value), *split) : slice_for_all(std::move(value)));
  const DrawsForPart draws(split ? std::optional(process_group.rank()) : std::nullopt);
  Tensor result = f(parts);
  const Shape expected = split ? split->shape_of_part(process_group.rank()) : shape;
  if (result.shape() != expected)
    fail("the function gave shape {} for parts of shape {}, so it does not work on each element", result.shape(),
         expected);
  return as_sharded(split ? Spread{&process_group, std::move(result), *split}
                          : Spread::common(process_group, std::move(result)));
}

Sharded detail::map_elements(std::vector<ShardedOperand> operands, const PartsFunction& f) {
  const auto checked = [&](std::vector<Operand>& parts) {
    std::unordered_set<const Node*> given;
    for (const Operand& part : parts) given.insert(edge(impl(tensor_in(part))));
    const uint64_t start = next_sequence();
    Tensor result = f(parts);
    if (has_other_source(edge(impl(result)), std::move(given), start))
      fail(
          "the function captures a tensor that needs a gradient, which would be this rank's share alone; pass it as an "
          "operand");
    return result;
  };
  return map_parts("elementwise", std::move(operands), checked, {{}, nullptr, 0});
}

Sharded detail::operate(ShardedOperator op, ShardedOperand& a, ShardedOperand& b) {
  switch (op) {
    case ShardedOperator::add: return binary<std::plus<>>("add", a, b);
    case ShardedOperator::sub: return binary<std::minus<>>("sub", a, b);
    case ShardedOperator::mul: return binary<std::multiplies<>>("mul", a, b);
    case ShardedOperator::div: return binary<std::divides<>>("div", a, b);
    case ShardedOperator::eq: return binary<std::equal_to<>>("eq", a, b);
    case ShardedOperator::ne: return binary<std::not_equal_to<>>("ne", a, b);
    case ShardedOperator::lt: return binary<std::less<>>("lt", a, b);
    case ShardedOperator::le: return binary<std::less_equal<>>("le", a, b);
    case ShardedOperator::gt: return binary<std::greater<>>("gt", a, b);
    case ShardedOperator::ge: return binary<std::greater_equal<>>("ge", a, b);
    case ShardedOperator::bitwise_and: return binary<std::bit_and<>>("bitwise_and", a, b);
    case ShardedOperator::bitwise_or: return binary<std::bit_or<>>("bitwise_or", a, b);
    default: return binary<std::bit_xor<>>("bitwise_xor", a, b);
  }
}

namespace dist {

Sharded neg(Sharded x, Caller caller) { return unary("neg", std::move(x), inlay::neg, caller); }
Sharded abs(Sharded x, Caller caller) { return unary("abs", std::move(x), inlay::abs, caller); }
Sharded sign(Sharded x, Caller caller) { return unary("sign", std::move(x), inlay::sign, caller); }
Sharded floor(Sharded x, Caller caller) { return unary("floor", std::move(x), inlay::floor, caller); }
Sharded round(Sharded x, Caller caller) { return unary("round", std::move(x), inlay::round, caller); }
Sharded exp(Sharded x, Caller caller) { return unary("exp", std::move(x), inlay::exp, caller); }
Sharded log(Sharded x, Caller caller) { return unary("log", std::move(x), inlay::log, caller); }
Sharded log1p(Sharded x, Caller caller) { return unary("log1p", std::move(x), inlay::log1p, caller); }
Sharded sqrt(Sharded x, Caller caller) { return unary("sqrt", std::move(x), inlay::sqrt, caller); }
Sharded rsqrt(Sharded x, Caller caller) { return unary("rsqrt", std::move(x), inlay::rsqrt, caller); }
Sharded sin(Sharded x, Caller caller) { return unary("sin", std::move(x), inlay::sin, caller); }
Sharded cos(Sharded x, Caller caller) { return unary("cos", std::move(x), inlay::cos, caller); }
Sharded tanh(Sharded x, Caller caller) { return unary("tanh", std::move(x), inlay::tanh, caller); }
Sharded sigmoid(Sharded x, Caller caller) { return unary("sigmoid", std::move(x), inlay::sigmoid, caller); }
Sharded erf(Sharded x, Caller caller) { return unary("erf", std::move(x), inlay::erf, caller); }
Sharded relu(Sharded x, Caller caller) { return unary("relu", std::move(x), inlay::relu, caller); }
Sharded real(Sharded x, Caller caller) { return unary("real", std::move(x), inlay::real, caller); }
Sharded imag(Sharded x, Caller caller) { return unary("imag", std::move(x), inlay::imag, caller); }
Sharded conj(Sharded x, Caller caller) { return unary("conj", std::move(x), inlay::conj, caller); }
Sharded isnan(Sharded x, Caller caller) { return unary("isnan", std::move(x), inlay::isnan, caller); }
Sharded isinf(Sharded x, Caller caller) { return unary("isinf", std::move(x), inlay::isinf, caller); }
Sharded isfinite(Sharded x, Caller caller) { return unary("isfinite", std::move(x), inlay::isfinite, caller); }

Sharded Sharded::neg(Caller caller) const { return dist::neg(*this, caller); }
Sharded Sharded::abs(Caller caller) const { return dist::abs(*this, caller); }
Sharded Sharded::sign(Caller caller) const { return dist::sign(*this, caller); }
Sharded Sharded::floor(Caller caller) const { return dist::floor(*this, caller); }
Sharded Sharded::round(Caller caller) const { return dist::round(*this, caller); }
Sharded Sharded::exp(Caller caller) const { return dist::exp(*this, caller); }
Sharded Sharded::log(Caller caller) const { return dist::log(*this, caller); }
Sharded Sharded::log1p(Caller caller) const { return dist::log1p(*this, caller); }
Sharded Sharded::sqrt(Caller caller) const { return dist::sqrt(*this, caller); }
Sharded Sharded::rsqrt(Caller caller) const { return dist::rsqrt(*this, caller); }
Sharded Sharded::sin(Caller caller) const { return dist::sin(*this, caller); }
Sharded Sharded::cos(Caller caller) const { return dist::cos(*this, caller); }
Sharded Sharded::tanh(Caller caller) const { return dist::tanh(*this, caller); }
Sharded Sharded::sigmoid(Caller caller) const { return dist::sigmoid(*this, caller); }
Sharded Sharded::erf(Caller caller) const { return dist::erf(*this, caller); }
Sharded Sharded::relu(Caller caller) const { return dist::relu(*this, caller); }
Sharded Sharded::real(Caller caller) const { return dist::real(*this, caller); }
Sharded Sharded::imag(Caller caller) const { return dist::imag(*this, caller); }
Sharded Sharded::conj(Caller caller) const { return dist::conj(*this, caller); }
Sharded Sharded::isnan(Caller caller) const { return dist::isnan(*this, caller); }
Sharded Sharded::isinf(Caller caller) const { return dist::isinf(*this, caller); }
Sharded Sharded::isfinite(Caller caller) const { return dist::isfinite(*this, caller); }

Sharded Sharded::pow(ShardedOperand exponent) const {
  const Caller caller = exponent.caller();
  return dist::pow(*this, std::move(exponent), caller);
}

Sharded bitwise_not(Sharded x, Caller caller) {
  return unary_with(
      "bitwise_not", std::move(x), [](const Tensor& part) { return ~part; }, caller);
}

Sharded Sharded::minimum(ShardedOperand other) const {
  const Caller caller = other.caller();
  return dist::minimum(*this, std::move(other), caller);
}

Sharded Sharded::maximum(ShardedOperand other) const {
  const Caller caller = other.caller();
  return dist::maximum(*this, std::move(other), caller);
}

Sharded Sharded::square(Caller caller) const {
  return unary_with(
      "square", *this, [](const Tensor& part) { return part.square(); }, caller);
}

Sharded Sharded::clamp(const std::optional<Scalar>& low, const std::optional<Scalar>& high, Caller caller) const {
  return dist::clamp(*this, low, high, caller);
}

Sharded gelu(Sharded x, Approximate approximate, Caller caller) {
  return unary_with(
      "gelu", std::move(x), [&](const Tensor& part) { return inlay::gelu(part, approximate); }, caller);
}

Sharded clamp(Sharded x, const std::optional<Scalar>& low, const std::optional<Scalar>& high, Caller caller) {
  return unary_with(
      "clamp", std::move(x), [&](const Tensor& part) { return inlay::clamp(part, low, high); }, caller);
}

Sharded Sharded::masked_fill(ShardedOperand mask, ShardedOperand value) const {
  const Caller caller = mask.caller();
  const auto fill = [](std::vector<Operand>& parts) {
    return parts[0].tensor().masked_fill(detail::tensor_in(parts[1]), parts[2]);
  };
  return detail::map_parts("masked_fill", sharded_operands(*this, std::move(mask), std::move(value)), fill, caller);
}

}  // namespace dist
}  // namespace inlay
