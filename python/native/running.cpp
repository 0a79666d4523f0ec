#include "running.h"

#include <cxxabi.h>
#include <unistd.h>

namespace inlay::python {
namespace {

// As Python exits, it ends each daemon thread that asks for the lock by unwinding its stack, which would abort the
// process at the first destructor here. Such a thread sleeps instead, as it does by itself from Python 3.14.
template <class Step>
void or_sleep_at_exit(Step step) {
  try {
    step();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

}  // namespace

WithoutLock::~WithoutLock() {
  or_sleep_at_exit([&] { PyEval_RestoreThread(state_); });
}

WithLock::WithLock() {
  or_sleep_at_exit([&] { before_ = PyGILState_Ensure(); });
}

nb::object call_back(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = nullptr;
  or_sleep_at_exit([&] { result = PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::optional<DType> common_dtype(Promoting when, std::span<const Tensor* const> tensors) {
  std::optional<DType> common;
  bool differ = false;
  bool are_integers = true;
  for (const Tensor* tensor : tensors) {
    if (!tensor->defined()) continue;
    const DType dtype = tensor->dtype();
    differ = differ || (common && dtype != *common);
    are_integers = are_integers && is_integer(dtype);
    common = differ ? promote_types(*common, dtype) : dtype;
  }
  if (!differ) return std::nullopt;
  if (when == Promoting::always) return common;
  // uint64 and a signed integer promote to float64, in which a comparison would not be exact.
  if (are_integers && !is_integer(*common)) return std::nullopt;
  const auto is_0d = [](const Tensor* tensor) { return tensor->defined() && tensor->dim() == 0; };
  return std::ranges::any_of(tensors, is_0d) ? common : std::nullopt;
}

}  // namespace inlay::python
