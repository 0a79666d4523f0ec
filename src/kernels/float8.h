// The two floats of one byte, of Micikevicius et al., "FP8 formats for deep learning" (2022).
#pragma once

#include "kernels/bits.h"

namespace inlay::kernels {

// With 3 bits of fraction it has no infinity, and one NaN of each sign. With 2 it follows IEEE 754.
template <int FractionBits>
struct Float8 {
  static constexpr bool has_infinity = FractionBits == 2;
  static constexpr uint32_t bias = has_infinity ? 15 : 7;
  static constexpr uint32_t nan = 0x7f;
  static constexpr uint32_t beyond = has_infinity ? 0x7c : nan;  // the first magnitude that is not finite
  static constexpr uint32_t least_normal = 1 << FractionBits;
  static constexpr float least = has_infinity ? 0x1p-16F : 0x1p-9F;
  // Between its bits and those of a float.
  static constexpr int shift = 23 - FractionBits;
  static constexpr uint32_t rebias = (127 - bias) << 23;

  // To the nearest, and from a tie to the even one.
  INLAY_HD static Float8 of(float x) {
    const auto all = bit_cast<uint32_t>(x);
    const uint32_t magnitude = all & 0x7fffffff;
    uint32_t rounded = nan;
    if (magnitude < rebias + (least_normal << shift)) {
      constexpr float rounder = 0x1p23F * least;  // floats near it are `least` apart
      rounded = bit_cast<uint32_t>(bit_cast<float>(magnitude) + rounder) - bit_cast<uint32_t>(rounder);
    } else if (magnitude <= 0x7f800000) {
      rounded = (magnitude - rebias + (1U << (shift - 1)) - 1 + (magnitude >> shift & 1)) >> shift;
      if (rounded > beyond) rounded = beyond;
    }
    return {static_cast<uint8_t>((all >> 24 & 0x80) | rounded)};
  }

  INLAY_HD float widened() const {
    const uint32_t magnitude = bits & 0x7fU;
    uint32_t wide = (magnitude << shift) + rebias;
    if (magnitude < least_normal) wide = bit_cast<uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * least);
    if (magnitude >= beyond) wide = has_infinity && magnitude == beyond ? 0x7f800000 : 0x7fc00000;
    return bit_cast<float>((bits & 0x80U) << 24 | wide);
  }

  uint8_t bits;
};

template <class T>
inline constexpr bool is_float8_v = std::is_same_v<T, Float8<2>> || std::is_same_v<T, Float8<3>>;

}  // namespace inlay::kernels
