// As much of the standard library as the headers that NVRTC reads need. See Note [Compiling on a GPU].
#pragma once

// clang-format off
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;

#define INT64_MAX 0x7fffffffffffffffL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 0xffffffffffffffffUL
#define INFINITY ::inlay::kernels::bit_cast<float>(0x7f800000U)

namespace std {

enum class byte : unsigned char {};

template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
template <class T, class... Listed> constexpr bool is_one_of = (is_same_v<T, Listed> || ...);
template <class T> constexpr bool is_unsigned_v = is_one_of<T, bool, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T> constexpr bool is_integral_v = is_unsigned_v<T> || is_one_of<T, int8_t, int16_t, int32_t, int64_t>;
template <class T> constexpr bool is_floating_point_v = is_one_of<T, float, double>;
template <class T> constexpr bool is_arithmetic_v = is_integral_v<T> || is_floating_point_v<T>;

template <class A, class B> concept same_as = is_same_v<A, B>;
template <class T> concept integral = is_integral_v<T>;
template <class T> concept floating_point = is_floating_point_v<T>;
template <class From, class To> concept convertible_to = requires(From from) { static_cast<To>(from); };

template <bool Condition, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool Condition, class A, class B> using conditional_t = typename conditional<Condition, A, B>::type;

// Only complex arithmetic uses it, which is never compiled.
template <class T> struct numeric_limits;

using ::atan2, ::ceil, ::copysign, ::cos, ::cosh, ::erf, ::erfc, ::exp, ::fabs, ::floor, ::fma, ::fmax, ::hypot,
    ::isfinite, ::isinf, ::log, ::log1p, ::nearbyint, ::pow, ::sin, ::sinh, ::sqrt, ::tanh, ::trunc;

}  // namespace std
// clang-format on

// In place of kernels/elementwise.h.
namespace inlay::kernels {
constexpr int max_arity = 3;
}

#ifdef __CUDA_ARCH__
// In place of cuda_fp16.h, which NVRTC does not bring. A half is its bits.
inline uint16_t __ushort_as_half(uint16_t bits) { return bits; }
inline uint16_t __half_as_ushort(uint16_t half) { return half; }
inline float __half2float(uint16_t half) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(half));
  return wide;
}
inline uint16_t __float2half_rn(float wide) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(wide));
  return half;
}
#endif
