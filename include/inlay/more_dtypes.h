// Short names for the dtypes that <inlay/inlay.h> knows only as DType::uint16 and so on.
// This header may gain names in a later release.
#pragma once

#include "inlay/dtype.h"

namespace inlay {

inline constexpr DType uint16 = DType::uint16;
inline constexpr DType uint32 = DType::uint32;
inline constexpr DType uint64 = DType::uint64;
/// Up to 448, with no infinity: what overflows becomes NaN.
inline constexpr DType float8_e4m3fn = DType::float8_e4m3fn;
/// Up to 57,344.
inline constexpr DType float8_e5m2 = DType::float8_e5m2;

}  // namespace inlay
