#include "tensor/dtypes.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace inlay {

using namespace core;

namespace {

std::atomic<DType> chosen_dtype = float32;

// The first dtype of a kind that has a sign and at least so many digits, or else the widest.
DType signed_dtype_with(DTypeKind kind, int digits) {
  DType found = bool_;
  for (size_t row = 0; row < std::size(detail::dtype_table); ++row) {
    const detail::DTypeFacts& facts = detail::dtype_table[row];
    if (facts.kind != kind || !facts.is_signed) continue;
    found = static_cast<DType>(row);
    if (facts.digits >= digits) break;
  }
  return found;
}

}  // namespace

IntegerRange core::range_of(DType dtype) {
  const int64_t high = INT64_MAX >> std::max(63 - digits_of(dtype), 0);
  return {detail::facts_of(dtype).is_signed ? -high - 1 : 0, high};
}

DType get_default_dtype() { return chosen_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  const Scope scope("set_default_dtype", {{}, nullptr, 0}, untraced);
  if (dtype != float32 && dtype != float64)
    fail("it must be float32 or float64, not {}; for another, name it in the options or use to()", dtype);
  chosen_dtype = dtype;
}

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  const auto rank = [](DType dtype) { return std::pair(dtype_kind(dtype), digits_of(dtype)); };
  const DType lesser = rank(a) < rank(b) ? a : b;
  const DType greater = lesser == a ? b : a;

  if (is_complex(greater) && is_floating_point(lesser))
    return signed_dtype_with(DTypeKind::complex, std::max(digits_of(a), digits_of(b)));
  if (dtype_kind(lesser) != dtype_kind(greater)) return greater;
  const bool would_lose_the_sign = detail::facts_of(lesser).is_signed && !detail::facts_of(greater).is_signed;
  if (would_lose_the_sign && greater == DType::uint64) return float64;  // as in NumPy
  if (would_lose_the_sign) return signed_dtype_with(DTypeKind::integer, digits_of(greater));
  // One half type has more digits, and the other more range.
  return is_half(greater) ? float32 : greater;
}

}  // namespace inlay
