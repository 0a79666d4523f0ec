// Gradients beyond Tensor::backward, and the switches that steer them. Each switch is a scope guard for one thread.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace detail {

enum class Mode { grad, anomaly, fusion };

class ModeGuard {
 public:
  ModeGuard(Mode mode, bool on);
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard();

 private:
  Mode mode_;
  bool before_;
};

using Tensors = std::vector<Tensor>;
using TensorsFunction = std::function<Tensors(const Tensors&)>;

inline Tensors as_list(Tensor one) { return {std::move(one)}; }
inline Tensors as_list(Tensors many) { return many; }

template <class F, size_t... I>
concept TakesTensors = sizeof...(I) != 0 && requires(F& f, Tensors& inputs) {
  f(inputs[I]...);
};
template <class F, size_t... I>
concept IsOp = std::is_pointer_v<F> && requires(F& f, Tensors& inputs) {
  f(inputs[I]..., Caller());
};

template <class F>
concept GivesSeveral = std::same_as<std::invoke_result_t<F&, const Tensors&>, Tensors>;

// Turns f(a, b, ...) or f(vector), giving a tensor or a vector, into a function from vector to vector.
template <class F, size_t... I>
TensorsFunction spread(F& f, std::index_sequence<I...>, [[maybe_unused]] Caller caller) {
  if constexpr (TakesTensors<F, I...>) {
    return [&f](Tensors inputs) { return as_list(f(inputs[I]...)); };
  } else if constexpr (IsOp<F, I...>) {  // a pointer to a function has lost its default arguments
    return [&f, caller](Tensors inputs) { return as_list(f(inputs[I]..., caller)); };
  } else {
    return [&f](Tensors inputs) { return as_list(f(inputs)); };
  }
}

}  // namespace detail

/// While it lives, ops record nothing and leaves may be written.
struct NoGrad : private detail::ModeGuard {
  [[nodiscard]] NoGrad() : ModeGuard(detail::Mode::grad, false) {}
};
/// Undoes a surrounding NoGrad.
struct EnableGrad : private detail::ModeGuard {
  [[nodiscard]] EnableGrad() : ModeGuard(detail::Mode::grad, true) {}
};
/// While it lives, the op or gradient rule that first makes a NaN or an infinity throws. Slow: for debugging.
struct DetectAnomaly : private detail::ModeGuard {
  [[nodiscard]] DetectAnomaly() : ModeGuard(detail::Mode::anomaly, true) {}
};
bool is_grad_enabled();

/// The gradients of a one-element output, which are returned rather than added to any grad().
std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs, const GradOptions& options = {},
                         Caller = {});
/// The same for one input.
template <std::same_as<Tensor> T>
Tensor grad(const Tensor& output, const T& input, const GradOptions& options = {}, Caller caller = {}) {
  return grad(output, detail::as_list(input), options, caller)[0];
}
/// The same for several outputs of any shape, given the gradient with respect to each.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& output_gradients, const GradOptions& options = {}, Caller = {});

/// All first derivatives of a real function, shaped as f(x) followed by x. It calls `f` once, and its time goes by the
/// smaller of the two.
Tensor jacobian(const std::function<Tensor(Tensor)>& f, const Tensor& x, const GradOptions& options = {}, Caller = {});
/// All second derivatives of a real one-element function, shaped as x twice.
Tensor hessian(const std::function<Tensor(Tensor)>& f, const Tensor& x, const GradOptions& options = {}, Caller = {});

/// A differentiable function from two lambdas.
class CustomFunction {
 public:
  /// Runs under NoGrad. Neither function may write to the inputs or the output that it is given.
  using Forward = std::function<Tensor(const std::vector<Tensor>& inputs)>;
  /// Gives one gradient per input, undefined for none. It sees the inputs and the output as they were in the
  /// forward call, and can be differentiated again if it is made of inlay's ops.
  using Backward = std::function<std::vector<Tensor>(const Tensor& gradient, const std::vector<Tensor>& inputs,
                                                     const Tensor& output)>;

  /// For several results: the same, with a gradient and an output for each. One that was not used has zeros.
  using BackwardOfSeveral = std::function<std::vector<Tensor>(
      const std::vector<Tensor>& gradients, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs)>;

  CustomFunction(const std::string& name, Forward forward, Backward backward, Caller = {});
  /// For a forward function that gives a vector.
  template <detail::GivesSeveral F, class B>
  CustomFunction(const std::string& name, F forward, B backward, Caller caller = {})
      : CustomFunction(caller, name, std::move(forward), std::move(backward)) {}

  /// All of its results.
  std::vector<Tensor> apply(const std::vector<Tensor>& inputs, Caller = {}) const;
  /// Its only result.
  Tensor operator()(const std::vector<Tensor>& inputs, Caller = {}) const;
  Tensor operator()(const Tensor& input, Caller caller = {}) const { return (*this)(detail::as_list(input), caller); }
  Tensor operator()(std::initializer_list<Tensor> inputs, Caller caller = {}) const {
    return (*this)(std::vector<Tensor>(inputs), caller);
  }

 private:
  CustomFunction(Caller caller, const std::string& name, detail::TensorsFunction forward, BackwardOfSeveral backward);

  const char* name_;
  detail::TensorsFunction forward_;
  BackwardOfSeveral backward_;
};

}  // namespace inlay
#pragma GCC visibility pop
