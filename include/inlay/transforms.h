// Forward mode, batching, and gradients of functions. They nest in any order. See docs/transforms.md.
#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include "inlay/autograd.h"

#pragma GCC visibility push(default)
namespace inlay {

/// What jvp gives: two tensors, or two vectors of them if the function gives a vector.
template <class T>
struct ValueAndTangent {
  T value;
  T tangent;
};

struct VmapOptions {
  int64_t in_axis = 0;   ///< the axis of each argument that holds the samples
  int64_t out_axis = 0;  ///< where that axis goes in each result
};

namespace detail {

ValueAndTangent<Tensors> jvp(const TensorsFunction& f, const Tensors& inputs, const Tensors& tangents, Caller caller);
Tensors vmap(const TensorsFunction& f, const Tensors& inputs, const VmapOptions& options, Caller caller);
Tensor gradient_at(const std::function<Tensor(Tensor)>& f, const Tensor& x, Caller caller);

// Whether the function, called as spread() calls it, gives one tensor and not a vector.
template <class F, size_t... I>
constexpr bool gives_one(std::index_sequence<I...> /*places*/) {
  if constexpr (TakesTensors<F, I...>) {
    return std::convertible_to<decltype(std::declval<F&>()(std::declval<Tensors&>()[I]...)), Tensor>;
  } else if constexpr (IsOp<F, I...>) {
    return true;
  } else {
    return std::convertible_to<std::invoke_result_t<F&, Tensors&>, Tensor>;
  }
}

// A count of 0 stands for a function that takes a vector.
template <size_t Count, class F>
auto jvp_of(F& f, const Tensors& inputs, const Tensors& tangents, Caller caller) {
  constexpr std::make_index_sequence<Count> places;
  ValueAndTangent<Tensors> all = jvp(spread(f, places, caller), inputs, tangents, caller);
  if constexpr (gives_one<F>(places)) {
    return ValueAndTangent<Tensor>{all.value[0], all.tangent[0]};
  } else {
    return all;
  }
}

template <class F>
class Batched {
 public:
  Batched(F f, const VmapOptions& options, Caller caller) : f_(std::move(f)), options_(options), caller_(caller) {}

  template <std::convertible_to<Tensor>... Rest>
  auto operator()(const Tensor& first, const Rest&... rest) const {
    return run<1 + sizeof...(Rest)>({first, Tensor(rest)...});
  }
  template <std::same_as<Tensor> T>
  auto operator()(const std::vector<T>& inputs) const {
    return run<0>(inputs);
  }

 private:
  template <size_t Count>
  auto run(const Tensors& inputs) const {
    constexpr std::make_index_sequence<Count> places;
    Tensors results = vmap(spread(f_, places, caller_), inputs, options_, caller_);
    if constexpr (gives_one<F>(places)) {
      return Tensor(results[0]);
    } else {
      return results;
    }
  }

  mutable F f_;
  VmapOptions options_;
  Caller caller_;
};

template <class F>
class Gradient {
 public:
  Gradient(F f, Caller caller) : f_(std::move(f)), caller_(caller) {}

  template <class... Rest>
  Tensor operator()(const Tensor& x, const Rest&... rest) const {
    const auto of_first = [&](Tensor first) -> Tensor {
      if constexpr (std::invocable<F&, Tensor&, const Rest&...> || !std::is_pointer_v<F>) {
        return f_(first, rest...);
      } else {  // a pointer to an op has lost its default arguments
        return f_(first, rest..., caller_);
      }
    };
    return gradient_at(of_first, x, caller_);
  }

 private:
  mutable F f_;
  Caller caller_;
};

}  // namespace detail

/// f(x), and its derivative in the direction dx, in one pass that keeps no history. `f` may write to its argument.
template <class F = Tensor (*)(TensorRef, Caller), std::same_as<Tensor> T>
auto jvp(F f, const T& x, const T& dx, Caller caller = {}) {
  return detail::jvp_of<1>(f, detail::as_list(x), detail::as_list(dx), caller);
}
/// jvp(f, {a, b}, {da, db}). An undefined tangent holds its input still.
template <class F, size_t Count, size_t TangentCount>
auto jvp(F f, const Tensor (&inputs)[Count], const Tensor (&tangents)[TangentCount], Caller caller = {}) {
  return detail::jvp_of<Count>(f, detail::Tensors(inputs, inputs + Count),
                               detail::Tensors(tangents, tangents + TangentCount), caller);
}
/// The same for a function that takes its inputs as one vector.
template <class F, std::same_as<Tensor> T>
auto jvp(F f, const std::vector<T>& inputs, const std::vector<T>& tangents, Caller caller = {}) {
  return detail::jvp_of<0>(f, inputs, tangents, caller);
}

/// A function that gives what a loop of `f` over the samples of its arguments would, in one call of `f`. The samples
/// share what `f` captures. It takes tensors or one vector of them, and gives a tensor or a vector, as `f` does.
template <class F = Tensor (*)(TensorRef, Caller)>
detail::Batched<F> vmap(F f, const VmapOptions& options = {}, Caller caller = {}) {
  return {std::move(f), options, caller};
}

/// A function that gives the gradient of `f`, which has one real element, by its first argument. It passes on the rest.
template <class F>
requires(!std::convertible_to<F, Tensor>) detail::Gradient<F> grad(F f, Caller caller = {}) {
  return {std::move(f), caller};
}

}  // namespace inlay
#pragma GCC visibility pop
