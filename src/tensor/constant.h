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

  alignas(16) std::byte bytes[16] = {};  // those after its element stay 0
  DType dtype = {};
};

inline void require_fit(const Scalar& number, DType dtype) { Constant::of(number, dtype); }

// bool, int64, or the default floating or complex one: the dtype of a tensor made from this number alone.
inline DType default_dtype(const Scalar& number) {
  if (number.dtype() != float64 && number.dtype() != complex128) return number.dtype();
  if (get_default_dtype() == float64) return number.dtype();
  return number.dtype() == float64 ? float32 : complex64;
}

}  // namespace inlay::core
