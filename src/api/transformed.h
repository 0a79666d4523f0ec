// The path of an entry point whose arguments have a proxy among them. See Note [Proxies].
#pragma once

#include <optional>
#include <tuple>

#include "api/call.h"
#include "autograd/anomaly.h"
#include "tensor/proxy_call.h"

namespace inlay::core {

// A result that is a struct or an array has only tensors in it.
template <class Result>
constexpr size_t tensors_in = sizeof(Result) / sizeof(Tensor);

template <class Result>
std::vector<Tensor> listed(Result&& result) {
  if constexpr (std::is_same_v<Result, std::vector<Tensor>>) {
    return std::forward<Result>(result);
  } else if constexpr (tensors_in<Result> == 1) {
    return std::vector<Tensor>(1, result);
  } else if constexpr (tensors_in<Result> == 2) {
    const auto& [a, b] = result;
    return {a, b};
  } else if constexpr (tensors_in<Result> == 3) {
    const auto& [a, b, c] = result;
    return {a, b, c};
  } else {
    const auto& [a, b, c, d] = result;
    return {a, b, c, d};
  }
}

template <class Result, size_t... I>
Result unlisted(std::vector<Tensor>& results, std::index_sequence<I...> /*places*/) {
  return {std::move(results[I])...};
}

template <class Parameter>
Parameter passed(Arguments arguments, size_t place, Caller caller) {
  using Value = std::remove_cvref_t<Parameter>;
  if constexpr (std::is_same_v<Value, Caller>) {
    return caller;
  } else {
    return *const_cast<Value*>(arguments[place].as<Value>());  // an Operand is the call's own
  }
}

template <class Result, class... Parameters, size_t... I>
std::vector<Tensor> call_with(Result (*entry)(Parameters...), Arguments arguments, Caller caller,
                              std::index_sequence<I...> /*places*/) {
  return listed(entry(passed<Parameters>(arguments, I, caller)...));
}

template <class Result, class... Parameters>
std::vector<Tensor> call_again(void (*function)(), Arguments arguments, Caller caller) {
  const auto entry = reinterpret_cast<Result (*)(Parameters...)>(function);
  return call_with(entry, arguments, caller, std::index_sequence_for<Parameters...>());
}

template <class Result>
[[gnu::noinline]] Result run_transformed(const OpInfo& op, Arguments arguments, Entry entry, Caller caller) {
  std::optional<Unjudged> unjudged(std::in_place);  // DetectAnomaly judges the ops that the rule calls
  Call call(op, arguments, caller);
  unjudged.reset();
  std::vector<Tensor> results = run_by_rule(op, arguments, entry, caller);
  if constexpr (std::is_same_v<Result, std::vector<Tensor>>) {
    call.finish(results);
    return results;
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    call.finish(results[0]);
    const Handle::Role role = Handle::role(results[0]);
    return Handle::with_role(std::move(results[0]), role);
  } else {
    return unlisted<Result>(results, std::make_index_sequence<tensors_in<Result>>());
  }
}

template <class Result, class... Parameters>
Result transformed(const OpInfo& op, Arguments arguments, Result (*entry)(Parameters...), Caller caller) {
  const Entry again = {call_again<Result, Parameters...>, reinterpret_cast<void (*)()>(entry)};
  return run_transformed<Result>(op, arguments, again, caller);
}

}  // namespace inlay::core
