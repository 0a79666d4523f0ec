// Functions of sharded tensors.
#pragma once

#include <functional>
#include <vector>

#include "inlay/dist/sharded_arguments.h"
#include "inlay/functional.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace detail {

template <class... T>
concept AnySharded = (std::same_as<std::remove_cvref_t<T>, dist::Sharded> || ...);

// Calls f with this rank's part of each operand, such that they broadcast to its part of the result.
dist::Sharded map_elements(std::vector<ShardedOperand> operands,
                           const std::function<Tensor(const std::vector<Tensor>& parts)>& f);

}  // namespace detail

namespace dist {

/// Applies any function of each element to sharded and plain tensors, which broadcast:
/// elementwise([](Tensor x, Tensor y) { return x * sin(y); }, a, b). It must capture no tensor that needs a gradient.
/// Each part draws random numbers of its own.
template <class F, class... T>
requires detail::AnySharded<T...> Sharded elementwise(const F& f, T&&... tensors) {
  const auto call = [&f]<size_t... I>(const std::vector<Tensor>& parts, std::index_sequence<I...>) {
    return f(parts[I]...);
  };
  std::vector<detail::ShardedOperand> operands;
  (operands.emplace_back(std::forward<T>(tensors)), ...);
  return detail::map_elements(std::move(operands), [&](const std::vector<Tensor>& parts) {
    return call(parts, std::index_sequence_for<T...>());
  });
}

}  // namespace dist
}  // namespace inlay
#pragma GCC visibility pop

#include "inlay/dist/sharded/functions.h"
