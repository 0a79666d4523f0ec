// The element types as host and device code see them, and the casts between them.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "inlay/dtype.h"
#include "kernels/bits.h"
#include "kernels/float8.h"

namespace inlay::kernels {

struct Int4 {
  int8_t value;
};
struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};
// Aligned as std::complex is: to one part, not to the whole.
template <class T>
struct Complex {
  using Part = T;
  T re;
  T im;
};

template <class T>
inline constexpr bool is_half_v = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;
template <class T>
inline constexpr bool is_complex_v = std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;

// Ops compute these with the kernels of signed types. See Note [Unsigned integers].
constexpr bool is_wide_unsigned(DType type) {
  return type == DType::uint16 || type == DType::uint32 || type == DType::uint64;
}

// Kernels can cast, compare and move such a dtype. Those that do arithmetic are never given one.
constexpr bool is_storage_only(DType type) {
  const bool is_float8 = is_floating_point(type) && element_size(type) == 1;
  return type == DType::int4 || is_wide_unsigned(type) || is_float8;
}
template <class T>
inline constexpr bool is_storage_only_v = std::is_same_v<T, Int4> || is_float8_v<T> ||
                                          (std::is_unsigned_v<T> && sizeof(T) > 1);

// The type in which arithmetic on a T is done, and comparisons.
template <class T>
constexpr auto computed_for() {
  if constexpr (is_half_v<T> || is_float8_v<T>) {
    return float{};
  } else if constexpr (std::is_same_v<T, Int4>) {
    return int8_t{};
  } else if constexpr (is_storage_only_v<T>) {
    return std::conditional_t<sizeof(T) == 2, int32_t, int64_t>{};
  } else {
    return T{};
  }
}
template <class T>
using Computed = decltype(computed_for<T>());
constexpr DType computed(DType type) { return detail::facts_of(type).computed; }
// The dtype of each part of a complex number; any other dtype is its own.
constexpr DType real_dtype(DType type) {
  if (!is_complex(type)) return type;
  return type == complex64 ? float32 : float64;
}

INLAY_HD float widen(BFloat16 x) { return bit_cast<float>(uint32_t{x.bits} << 16); }

INLAY_HD float widen(Half x) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(x.bits));
#else
  const uint32_t sign = (x.bits & 0x8000U) << 16, magnitude = x.bits & 0x7fffU;
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000U : 0x38000000U);
  const auto subnormal = bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  return bit_cast<float>(sign | (magnitude < 0x400 ? subnormal : normal));
#endif
}

INLAY_HD BFloat16 to_bfloat16(float x) {
  const auto bits = bit_cast<uint32_t>(x);
  const uint32_t nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return {static_cast<uint16_t>((bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : nearest_even)};
}

INLAY_HD Half to_half(float x) {
#ifdef __CUDA_ARCH__
  return {__half_as_ushort(__float2half_rn(x))};
#else
  const auto bits = bit_cast<uint32_t>(x);
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so this addition does the rounding.
  const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
  const uint32_t beyond = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  const uint32_t in_range = magnitude < 0x38800000 ? subnormal : normal;
  const uint32_t rounded = magnitude >= 0x47800000 ? beyond : in_range;
  return {static_cast<uint16_t>((bits >> 16 & 0x8000) | rounded)};
#endif
}

// Rounds to odd, so that a second rounding to a half type gives what a single one would.
template <class T>
INLAY_HD float sticky_float(T x) {
  if constexpr (sizeof(T) < 4 || std::is_same_v<T, float>) {
    return static_cast<float>(x);
  } else {
    const auto exact = static_cast<double>(x);
    const auto nearest = static_cast<float>(exact);
    const double back = nearest;
    const bool was_rounded = back < exact || back > exact;  // false for a NaN
    if (!was_rounded) return nearest;
    const uint32_t truncated = bit_cast<uint32_t>(nearest) - (fabs(back) > fabs(exact) ? 1U : 0U);
    return bit_cast<float>(truncated | 1U);
  }
}

// Every cast is defined and the same on all devices. A complex number loses its imaginary part. A float becomes an
// integer by truncation, saturating at int64's limits (or at uint64's top), with NaN as 0; an integer wraps into a
// narrower one.
template <class To, class From>
INLAY_HD To convert(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (is_half_v<From>) {
    return convert<To>(widen(x));
  } else if constexpr (is_float8_v<From>) {
    return convert<To>(x.widened());
  } else if constexpr (std::is_same_v<From, Int4>) {
    return convert<To>(x.value);
  } else if constexpr (is_complex_v<From> && is_complex_v<To>) {
    return {static_cast<typename To::Part>(x.re), static_cast<typename To::Part>(x.im)};
  } else if constexpr (is_complex_v<From> && std::is_same_v<To, bool>) {
    return x.re != 0 || x.im != 0;
  } else if constexpr (is_complex_v<From>) {
    return convert<To>(x.re);
  } else if constexpr (is_complex_v<To>) {
    return {static_cast<typename To::Part>(x), 0};
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(sticky_float(x));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(sticky_float(x));
  } else if constexpr (is_float8_v<To>) {
    return To::of(sticky_float(x));
  } else if constexpr (std::is_same_v<To, Int4>) {
    const int64_t low_bits = convert<int64_t>(x) & 15;
    return {static_cast<int8_t>(low_bits < 8 ? low_bits : low_bits - 16)};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    constexpr From limit = 0x1p63;
    if constexpr (std::is_same_v<To, uint64_t>) {
      if (x >= limit) return x < 2 * limit ? static_cast<To>(x) : UINT64_MAX;
    }
    if (x >= limit) return static_cast<To>(INT64_MAX);
    if (x >= -limit) return static_cast<To>(static_cast<int64_t>(x));
    return static_cast<To>(x < 0 ? INT64_MIN : 0);
  } else {
    return static_cast<To>(x);
  }
}

// Calls f with a value of the dtype's element type.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class F>
INLAY_HD decltype(auto) with_type(DType type, F&& f) {
  switch (type) {
    case DType::bool_: return f(bool{});
    case DType::int4: return f(Int4{});
    case DType::int8: return f(int8_t{});
    case DType::uint8: return f(uint8_t{});
    case DType::int16: return f(int16_t{});
    case DType::int32: return f(int32_t{});
    case DType::int64: return f(int64_t{});
    case DType::float16: return f(Half{});
    case DType::bfloat16: return f(BFloat16{});
    case DType::float32: return f(float{});
    case DType::float64: return f(double{});
    case DType::complex64: return f(Complex<float>{});
    case DType::uint16: return f(uint16_t{});
    case DType::uint32: return f(uint32_t{});
    case DType::uint64: return f(uint64_t{});
    case DType::float8_e4m3fn: return f(Float8<3>{});
    case DType::float8_e5m2: return f(Float8<2>{});
    default: return f(Complex<double>{});
  }
}

// One element. See Note [Bool bytes].
template <class T>
INLAY_HD T load_element(const void* from) {
  if constexpr (std::is_same_v<T, bool>) {
    return *static_cast<const uint8_t*>(from) != 0;
  } else {
    return *static_cast<const T*>(from);
  }
}

// The same for a dtype that is known only at run time.
template <class T>
INLAY_HD T load_as(const void* from, DType type) {
  return with_type(type, [&](auto tag) { return convert<T>(load_element<decltype(tag)>(from)); });
}
template <class T>
INLAY_HD void store_as(void* to, DType type, T value) {
  with_type(type, [&](auto tag) { *static_cast<decltype(tag)*>(to) = convert<decltype(tag)>(value); });
}

}  // namespace inlay::kernels
