// A C++ number, cast once to the dtype in which it is stored.
#pragma once

#include <cstddef>

#include "inlay/scalar.h"
#include "kernels/view.h"

namespace inlay::core {

[[noreturn]] void fail_to_fit(const Scalar& number, DType dtype);

struct Constant {
  // False if the number is outside the dtype's range.
  [[nodiscard]] bool try_store(const Scalar& number, DType as);
  // An error that gives the limit instead.
  void store(const Scalar& number, DType as) {
    if (!try_store(number, as)) fail_to_fit(number, as);
  }
  static Constant of(const Scalar& number, DType dtype) {
    Constant constant;
    constant.store(number, dtype);
    return constant;
  }

  kernels::View view() const { return {const_cast<std::byte*>(bytes), dtype, 0, nullptr, nullptr, true}; }

  alignas(16) std::byte bytes[16];
  DType dtype;
};

inline void require_fit(const Scalar& number, DType dtype) { Constant::of(number, dtype); }

// bool, int64, float32 or complex64: the dtype of a tensor made from this number alone.
inline DType default_dtype(const Scalar& number) {
  if (number.dtype() == float64) return float32;
  return number.dtype() == complex128 ? complex64 : number.dtype();
}

}  // namespace inlay::core
