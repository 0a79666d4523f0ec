// Element types, and the C++ numbers that stand for them.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#pragma GCC visibility push(default)
namespace inlay {

/// int4 holds -8 to 7 in one byte. It and the float8 types are for storage, casts, comparisons and data movement.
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
  complex128,
  uint16,
  uint32,
  uint64,
  float8_e4m3fn,
  float8_e5m2
};

// DType::int4 has no short name, because CUDA's headers define `int4`. float8_e4m3fn reaches 448, and has no infinity:
// what overflows becomes NaN. float8_e5m2 reaches 57,344.
inline constexpr DType bool_ = DType::bool_, int8 = DType::int8, uint8 = DType::uint8, int16 = DType::int16,
                       int32 = DType::int32, int64 = DType::int64, float16 = DType::float16, bfloat16 = DType::bfloat16,
                       float32 = DType::float32, float64 = DType::float64, complex64 = DType::complex64,
                       complex128 = DType::complex128, uint16 = DType::uint16, uint32 = DType::uint32,
                       uint64 = DType::uint64, float8_e4m3fn = DType::float8_e4m3fn, float8_e5m2 = DType::float8_e5m2;

namespace detail {

// In the order of promotion.
enum class DTypeKind : uint8_t { boolean, integer, floating, complex };

struct DTypeFacts {
  const char* name;
  DTypeKind kind;
  uint8_t bytes;
  uint8_t digits;  // as in std::numeric_limits: the bits of a magnitude or of a significand
  bool is_signed;
  DType computed;  // the dtype in which arithmetic on it is done
};

// One row for each enumerator, in order. Programs store the enumerators' values, so a new dtype goes at the end.
// clang-format off
inline constexpr DTypeFacts dtype_table[] = {
    {"bool",       DTypeKind::boolean,   1,  1, false, bool_},
    {"int4",       DTypeKind::integer,   1,  3, true,  int8},
    {"int8",       DTypeKind::integer,   1,  7, true,  int8},
    {"uint8",      DTypeKind::integer,   1,  8, false, uint8},
    {"int16",      DTypeKind::integer,   2, 15, true,  int16},
    {"int32",      DTypeKind::integer,   4, 31, true,  int32},
    {"int64",      DTypeKind::integer,   8, 63, true,  int64},
    {"float16",    DTypeKind::floating,  2, 11, true,  float32},
    {"bfloat16",   DTypeKind::floating,  2,  8, true,  float32},
    {"float32",    DTypeKind::floating,  4, 24, true,  float32},
    {"float64",    DTypeKind::floating,  8, 53, true,  float64},
    {"complex64",  DTypeKind::complex,   8, 24, true,  complex64},
    {"complex128", DTypeKind::complex,  16, 53, true,  complex128},
    {"uint16",     DTypeKind::integer,   2, 16, false, int32},
    {"uint32",     DTypeKind::integer,   4, 32, false, int64},
    {"uint64",     DTypeKind::integer,   8, 64, false, int64},
    {"float8_e4m3fn", DTypeKind::floating, 1, 4, true, float32},
    {"float8_e5m2",   DTypeKind::floating, 1, 3, true, float32},
};
// clang-format on

constexpr const DTypeFacts& facts_of(DType type) { return dtype_table[static_cast<int>(type)]; }

}  // namespace detail

/// Whether the dtype is an integer type; bool is not.
constexpr bool is_integer(DType type) { return detail::facts_of(type).kind == detail::DTypeKind::integer; }
/// Whether the dtype is a real floating type.
constexpr bool is_floating_point(DType type) { return detail::facts_of(type).kind == detail::DTypeKind::floating; }
/// Whether the dtype is complex64 or complex128.
constexpr bool is_complex(DType type) { return detail::facts_of(type).kind == detail::DTypeKind::complex; }

/// The bytes that one element takes.
constexpr int64_t element_size(DType type) { return detail::facts_of(type).bytes; }

/// "float32", "bool" and so on.
constexpr const char* dtype_name(DType type) { return detail::facts_of(type).name; }

/// The dtype in which an op on tensors of these two dtypes gives its result, by PyTorch's rules.
DType promote_types(DType a, DType b);

/// The dtype of new floating tensors and layers, and of a fraction or a quotient of integers: at first float32. Complex
/// ones have its precision.
DType get_default_dtype();
/// Makes it float32 or float64, for every thread. Tensors that exist keep theirs.
void set_default_dtype(DType dtype);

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
  if (std::is_unsigned_v<T>) {
    if (sizeof(T) == 1) return uint8;
    return sizeof(T) == 2 ? int32 : int64;
  }
  switch (sizeof(T)) {
    case 1: return int8;
    case 2: return int16;
    case 4: return int32;
    default: return int64;
  }
}

template <Number T>
constexpr bool is_laid_out_as_its_dtype() {
  const DTypeFacts& facts = facts_of(dtype_of<T>());
  return facts.bytes == sizeof(T) && facts.is_signed != std::is_unsigned_v<T>;
}

// Whether a T is laid out as an element of dtype_of<T>().
template <class T>
concept Element = Number<T> && is_laid_out_as_its_dtype<T>();

}  // namespace detail
}  // namespace inlay
#pragma GCC visibility pop
