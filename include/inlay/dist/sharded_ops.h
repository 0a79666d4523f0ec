// Functions of sharded tensors, which a call such as exp(t) finds unqualified. This header may gain names in a later
// release.
#pragma once

#include <functional>
#include <vector>

#include "inlay/dist/sharded_arguments.h"
#include "inlay/elementwise.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace detail {

template <class... T>
concept AnySharded = (std::same_as<std::remove_cvref_t<T>, dist::Sharded> || ...);

// Calls f with this rank's part of each operand, such that they broadcast to its part of the result.
using PartsFunction = std::function<Tensor(std::vector<Operand>& parts)>;
dist::Sharded map_parts(const char* op, std::vector<ShardedOperand> operands, const PartsFunction& f, Caller caller);

// The same for a function of the user's.
dist::Sharded map_elements(std::vector<ShardedOperand> operands, const PartsFunction& f);

template <class... T>
[[gnu::visibility("hidden")]] std::vector<ShardedOperand> sharded_operands(T&&... operands) {
  std::vector<ShardedOperand> list;
  (list.emplace_back(std::forward<T>(operands)), ...);
  return list;
}

// The tensor in an operand; refuses a number.
const Tensor& tensor_in(const Operand& operand);
dist::Sharded sharded_product(const ShardedOperand& a, const ShardedOperand& b, Caller caller);

}  // namespace detail

namespace dist {

/// Applies any function of each element to sharded and plain tensors, which broadcast:
/// elementwise([](Tensor x, Tensor y) { return x.hypot(y); }, a, b). It must capture no tensor that needs a gradient.
/// Each part draws random numbers of its own.
template <class F, class... T>
requires detail::AnySharded<T...> Sharded elementwise(const F& f, T&&... tensors) {
  const auto call = [&f]<size_t... I>(std::vector<Operand> & parts, std::index_sequence<I...>) {
    return f(detail::tensor_in(parts[I])...);
  };
  const auto on_parts = [&](std::vector<Operand>& parts) { return call(parts, std::index_sequence_for<T...>()); };
  return detail::map_elements(detail::sharded_operands(std::forward<T>(tensors)...), on_parts);
}

Sharded neg(Sharded x, Caller = {});
Sharded abs(Sharded x, Caller = {});
Sharded sign(Sharded x, Caller = {});
Sharded floor(Sharded x, Caller = {});
Sharded round(Sharded x, Caller = {});
Sharded exp(Sharded x, Caller = {});
Sharded log(Sharded x, Caller = {});
Sharded log1p(Sharded x, Caller = {});
Sharded sqrt(Sharded x, Caller = {});
Sharded rsqrt(Sharded x, Caller = {});
Sharded sin(Sharded x, Caller = {});
Sharded cos(Sharded x, Caller = {});
Sharded tanh(Sharded x, Caller = {});
Sharded sigmoid(Sharded x, Caller = {});
Sharded erf(Sharded x, Caller = {});
Sharded relu(Sharded x, Caller = {});
Sharded real(Sharded x, Caller = {});
Sharded imag(Sharded x, Caller = {});
Sharded conj(Sharded x, Caller = {});
Sharded isnan(Sharded x, Caller = {});
Sharded isinf(Sharded x, Caller = {});
Sharded isfinite(Sharded x, Caller = {});
Sharded bitwise_not(Sharded x, Caller = {});
Sharded gelu(Sharded x, Approximate approximate = Approximate::none, Caller = {});
/// The limits are numbers; {} leaves a side open.
Sharded clamp(Sharded x, const std::optional<Scalar>& low, const std::optional<Scalar>& high = {}, Caller = {});

// These are templates so that they match better than Tensor's own, to which a Sharded converts.

template <class A, class B>
requires detail::AnySharded<A, B> Sharded pow(A&& a, B&& b, Caller caller = {}) {
  const auto f = [](std::vector<Operand>& parts) { return inlay::pow(parts[0], parts[1]); };
  return detail::map_parts("pow", detail::sharded_operands(std::forward<A>(a), std::forward<B>(b)), f, caller);
}

template <class A, class B>
requires detail::AnySharded<A, B> Sharded minimum(A&& a, B&& b, Caller caller = {}) {
  const auto f = [](std::vector<Operand>& parts) { return inlay::minimum(parts[0], parts[1]); };
  return detail::map_parts("minimum", detail::sharded_operands(std::forward<A>(a), std::forward<B>(b)), f, caller);
}

template <class A, class B>
requires detail::AnySharded<A, B> Sharded maximum(A&& a, B&& b, Caller caller = {}) {
  const auto f = [](std::vector<Operand>& parts) { return inlay::maximum(parts[0], parts[1]); };
  return detail::map_parts("maximum", detail::sharded_operands(std::forward<A>(a), std::forward<B>(b)), f, caller);
}

template <class M, class A, class B>
requires detail::AnySharded<M, A, B> Sharded where(M&& mask, A&& a, B&& b, Caller caller = {}) {
  const auto f = [](std::vector<Operand>& parts) {
    return inlay::where(detail::tensor_in(parts[0]), parts[1], parts[2]);
  };
  return detail::map_parts(
      "where", detail::sharded_operands(std::forward<M>(mask), std::forward<A>(a), std::forward<B>(b)), f, caller);
}

template <class A, class B>
requires detail::AnySharded<A, B> Sharded matmul(const A& a, const B& b, Caller caller = {}) {
  return detail::sharded_product(a, b, caller);
}

}  // namespace dist
}  // namespace inlay
#pragma GCC visibility pop
