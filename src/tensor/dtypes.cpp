#include "tensor/dtypes.h"

#include <algorithm>
#include <utility>

namespace inlay {

using namespace core;

namespace {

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
