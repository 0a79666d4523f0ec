// The rules of dtypes, all from the table in inlay/dtype.h.
#pragma once

#include <cstdint>

#include "inlay/dtype.h"
#include "inlay/scalar.h"
#include "kernels/number.h"
#include "tensor/scope.h"

namespace inlay::core {

using detail::DTypeKind;
using kernels::computed;
using kernels::is_storage_only;
using kernels::is_wide_unsigned;
using kernels::real_dtype;

inline DTypeKind dtype_kind(DType dtype) { return detail::facts_of(dtype).kind; }
inline int digits_of(DType dtype) { return detail::facts_of(dtype).digits; }

inline bool is_differentiable(DType dtype) { return is_floating_point(dtype) || is_complex(dtype); }
// float16 or bfloat16, whose arithmetic is done in float32.
inline bool is_half(DType dtype) { return is_floating_point(dtype) && computed(dtype) != dtype; }
// For ops whose result is not whole: bools and integers give the default dtype.
inline DType inexact_dtype(DType dtype) { return is_differentiable(dtype) ? dtype : get_default_dtype(); }
// The complex dtype that holds a floating one.
inline DType complex_dtype(DType dtype) { return promote_types(dtype, complex64); }

// In which elements are added up or multiplied together.
inline DType total_dtype(DType dtype) {
  if (is_differentiable(dtype)) return dtype;
  return is_wide_unsigned(dtype) ? uint64 : int64;
}

inline bool has_arithmetic(DType dtype) { return !is_storage_only(dtype) || is_wide_unsigned(dtype); }
inline void require_computable(DType dtype) {
  if (!has_arithmetic(dtype))
    fail<DTypeError>("{} is for storage only; cast it first, with to({})", dtype, computed(dtype));
}

struct IntegerRange {
  int64_t low;
  int64_t high;
};
// Of bool or an integer dtype. uint64's goes on beyond it.
IntegerRange range_of(DType dtype);
// The number whose bits are all set in such a dtype.
inline Scalar all_bits_of(DType dtype) {
  if (dtype == uint64) return UINT64_MAX;
  return range_of(dtype).low < 0 ? -1 : range_of(dtype).high;
}

}  // namespace inlay::core
