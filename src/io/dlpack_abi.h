// As much of DLPack's binary interface as inlay uses. tests/neighbours/dlpack_layout.cpp holds it to the real header.
#pragma once

#include <cstdint>

#include "inlay/dlpack.h"

namespace inlay::io::dlpack {

inline constexpr uint32_t major_version = detail::dlpack_major_version;
inline constexpr uint32_t minor_version = detail::dlpack_minor_version;

// Python's numbers for streams. The second is also CUDA's handle.
inline constexpr intptr_t unknown_stream = -1;
inline constexpr intptr_t legacy_stream = 1;

enum class DeviceKind : int32_t { cpu = 1, cuda = 2, cuda_host = 3, cuda_managed = 13 };

enum class Code : uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  floating = 2,
  brain_float = 4,
  complex = 5,
  boolean = 6,
  e4m3fn = 10,
  e5m2 = 12
};

inline constexpr uint64_t read_only_flag = 1;
inline constexpr uint64_t copied_flag = 2;
inline constexpr uint64_t padded_flag = 4;  // an element of under 8 bits has a byte to itself

struct Description {
  void* data;
  DeviceKind device_kind;
  int32_t device_index;
  int32_t rank;
  Code code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // in elements; before version 1.2, null for row-major
  uint64_t byte_offset;
};

struct Legacy {
  Description tensor;
  void* context;
  void (*deleter)(Legacy*);
};

// Every major version keeps the fields before `flags`.
struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Description tensor;
};

struct ElementType {
  DType dtype;
  Code code;
  uint8_t bits;
};

inline constexpr ElementType element_types[] = {{bool_, Code::boolean, 8},
                                                {DType::int4, Code::signed_integer, 4},
                                                {int8, Code::signed_integer, 8},
                                                {int16, Code::signed_integer, 16},
                                                {int32, Code::signed_integer, 32},
                                                {int64, Code::signed_integer, 64},
                                                {uint8, Code::unsigned_integer, 8},
                                                {DType::uint16, Code::unsigned_integer, 16},
                                                {DType::uint32, Code::unsigned_integer, 32},
                                                {DType::uint64, Code::unsigned_integer, 64},
                                                {float16, Code::floating, 16},
                                                {float32, Code::floating, 32},
                                                {float64, Code::floating, 64},
                                                {bfloat16, Code::brain_float, 16},
                                                {complex64, Code::complex, 64},
                                                {complex128, Code::complex, 128},
                                                {DType::float8_e4m3fn, Code::e4m3fn, 8},
                                                {DType::float8_e5m2, Code::e5m2, 8}};
static_assert(sizeof element_types / sizeof element_types[0] ==
              sizeof detail::dtype_table / sizeof(detail::DTypeFacts));

}  // namespace inlay::io::dlpack
