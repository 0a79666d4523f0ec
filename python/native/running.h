// What happens around each op that Python calls: the interpreter's lock, and promotion by the standard's rules.
#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "errors.h"
#include "inlay/index.h"

namespace inlay::python {

using detail::nowhere;

// While it lives, other Python threads run. Code within it may use only handles of its own, and no Python object.
class WithoutLock {
 public:
  WithoutLock() : state_(PyEval_SaveThread()) {}
  WithoutLock(const WithoutLock&) = delete;
  WithoutLock& operator=(const WithoutLock&) = delete;
  ~WithoutLock();

 private:
  PyThreadState* state_;
};

// Undoes a surrounding WithoutLock, to call Python back.
class WithLock {
 public:
  WithLock();
  WithLock(const WithLock&) = delete;
  WithLock& operator=(const WithLock&) = delete;
  ~WithLock() { PyGILState_Release(before_); }

 private:
  PyGILState_STATE before_ = PyGILState_UNLOCKED;
};

// function(*arguments)
nb::object call_back(nb::handle function, const nb::tuple& arguments);

// Whether a tensor of PyTorch's has been written, and PyTorch is yet to be told.
inline std::atomic<bool> has_untold_writes = false;

class TellsOfWrites {
 public:
  TellsOfWrites() = default;
  TellsOfWrites(const TellsOfWrites&) = delete;
  TellsOfWrites& operator=(const TellsOfWrites&) = delete;
  ~TellsOfWrites() {
    if (has_untold_writes.load(std::memory_order_relaxed) && has_untold_writes.exchange(false)) detail::tell_owners();
  }
};

// Short work keeps the lock, since taking it back can cost more than the work.
template <class Work>
auto run(bool is_short, Work work) {
  const TellsOfWrites afterwards;
  if (is_short) return work();
  const WithoutLock released;
  return work();
}

template <class Work>
auto run_long(Work work) {
  return run(false, work);
}

// The tensor of an argument, which is undefined if it has none.
inline const Tensor& tensor_of(const Tensor& tensor) { return tensor; }
inline const Tensor& tensor_of(const Operand& operand) { return operand.tensor(); }
inline const Tensor& tensor_of(const std::optional<Operand>& operand) {
  return operand ? operand->tensor() : detail::defaults<Tensor>();
}

template <class... Arguments>
bool are_small(const Arguments&... arguments) {
  return (detail::is_small(tensor_of(arguments)) && ...);
}

// C++ has two rules from PyTorch that the standard does not share.
enum class Promoting {
  with_0d_tensors,  // an elementwise op lets a tensor with axes overrule a 0-d one
  always            // a product takes one dtype
};

// Nothing if the op needs no help.
std::optional<DType> common_dtype(Promoting when, std::span<const Tensor* const> tensors);

template <class... Arguments>
void promote(Promoting when, Arguments&... arguments) {
  const Tensor* tensors[] = {&tensor_of(arguments)...};
  const std::optional<DType> dtype = common_dtype(when, tensors);
  if (!dtype) return;
  const auto cast = [&](auto& argument) {
    if (tensor_of(argument).defined()) argument = tensor_of(argument).to(*dtype, nowhere);
  };
  (cast(arguments), ...);
}

}  // namespace inlay::python
