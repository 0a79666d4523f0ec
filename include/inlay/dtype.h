// Element types, and the C++ numbers that stand for them.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#pragma GCC visibility push(default)
namespace inlay {

/// int4 holds -8 to 7 in one byte, and is for storage, casts and data movement only.
enum class DType : uint8_t {
  bool_,
  int4,
  int8,
  uint8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128
};

// DType::int4 has no short name, because CUDA's headers define `int4`.
inline constexpr DType bool_ = DType::bool_, int8 = DType::int8, uint8 = DType::uint8, int16 = DType::int16,
                       int32 = DType::int32, int64 = DType::int64, float16 = DType::float16, bfloat16 = DType::bfloat16,
                       float32 = DType::float32, float64 = DType::float64, complex64 = DType::complex64,
                       complex128 = DType::complex128;

/// Whether the dtype is one of the six integer types; bool is not.
constexpr bool is_integer(DType type) { return type >= DType::int4 && type <= int64; }
/// Whether the dtype is one of the four real floating types.
constexpr bool is_floating_point(DType type) { return type >= float16 && type <= float64; }
/// Whether the dtype is complex64 or complex128.
constexpr bool is_complex(DType type) { return type >= complex64; }

/// The bytes that one element takes.
constexpr int64_t element_size(DType type) {
  // One digit a dtype, from the right. A local array would be built anew on every call.
  constexpr int64_t powers_of_two = 0x43'3211'3210000;
  return int64_t{1} << (powers_of_two >> 4 * static_cast<int>(type) & 7);
}

/// "float32", "bool" and so on.
constexpr const char* dtype_name(DType type) {
  constexpr const char* names[] = {"bool",    "int4",     "int8",    "uint8",   "int16",     "int32",     "int64",
                                   "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return names[static_cast<int>(type)];
}

/// The dtype in which an op on tensors of these two dtypes gives its result, by PyTorch's rules.
DType promote_types(DType a, DType b);

namespace detail {

// std::complex is known by its shape, since <complex> would add half to the time that these headers take to compile.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && requires(T z) {
  z.real();
  z.imag();
};
template <class T>
concept Number = std::is_arithmetic_v<T> || ComplexNumber<T>;
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;
// An enumerator, std::integral_constant and the like.
template <class T>
concept NamedInteger = !Number<T> && std::convertible_to<T, int64_t>;

// The narrowest dtype that holds T's values, or the widest of its kind.
template <Number T>
constexpr DType dtype_of() {
  if (std::is_same_v<T, bool>) return bool_;
  if (ComplexNumber<T>) return sizeof(T) == 8 ? complex64 : complex128;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  if (std::is_signed_v<T>) return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? int32 : int64;
}

// Whether a T is laid out as an element of dtype_of<T>().
template <class T>
concept Element = Number<T> && element_size(dtype_of<T>())
== sizeof(T) && (sizeof(T) == 1 || !std::is_unsigned_v<T>);

}  // namespace detail
}  // namespace inlay
#pragma GCC visibility pop
