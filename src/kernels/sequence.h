// Sequences whose i-th element depends on i alone, so that every device and thread count gives the same ones.
#pragma once

#include "kernels/number.h"

namespace inlay::kernels {

struct Sequence {
  enum class Kind {
    integer_range,    // first + i * count, wrapping
    real_range,       // start + i * step
    evenly_spaced,    // `count` numbers from `start` to `stop`
    random_integers,  // uniform from `first` over `count` values, taken as unsigned
    uniform,          // uniform in [0, 1), on a grid of 2^-count
    normal,           // standard normal, in float64 if `count` is above 24
    bernoulli,        // `start` with probability `step`, else 0
  };

  Kind kind;
  int64_t first = 0;
  int64_t count = 0;
  double start = 0;
  double step = 0;
  double stop = 0;
  uint64_t seed = 0;
  uint64_t stream = 0;  // each random op draws from one of its own
};

struct RandomBlock {
  uint32_t word[4];
};

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
INLAY_HD RandomBlock philox(uint64_t seed, uint64_t stream, uint64_t block) {
  auto a = static_cast<uint32_t>(block);
  auto b = static_cast<uint32_t>(block >> 32);
  auto c = static_cast<uint32_t>(stream);
  auto d = static_cast<uint32_t>(stream >> 32);
  auto low_key = static_cast<uint32_t>(seed);
  auto high_key = static_cast<uint32_t>(seed >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t left = uint64_t{0xd2511f53} * a;
    const uint64_t right = uint64_t{0xcd9e8d57} * c;
    a = static_cast<uint32_t>(right >> 32) ^ b ^ low_key;
    c = static_cast<uint32_t>(left >> 32) ^ d ^ high_key;
    b = static_cast<uint32_t>(right);
    d = static_cast<uint32_t>(left);
    low_key += 0x9e3779b9;
    high_key += 0xbb67ae85;
  }
  return {{a, b, c, d}};
}

// Elements come four at a time, since that is what one Philox block gives.
inline constexpr int sequence_group = 4;

INLAY_HD bool is_integer_sequence(const Sequence& s) {
  return s.kind == Sequence::Kind::integer_range || s.kind == Sequence::Kind::random_integers;
}

INLAY_HD bool is_real_range(const Sequence& s) {
  return s.kind == Sequence::Kind::real_range || s.kind == Sequence::Kind::evenly_spaced;
}

// (start * (steps - i) + stop * i) / steps. What each operation rounds away is carried along and put back, so that a
// point that a double can hold exactly comes out exactly.
INLAY_HD double evenly_spaced_point(const Sequence& s, int64_t i) {
  if (i == 0) return s.start;
  if (i >= s.count - 1) return s.stop;
  const bool may_overflow = fabs(s.start) > 0x1p900 || fabs(s.stop) > 0x1p900;
  const double unit = may_overflow ? 0x1p-64 : 1;
  const double start = s.start * unit;
  const double stop = s.stop * unit;
  const auto steps = static_cast<double>(s.count - 1);
  const auto taken = static_cast<double>(i);

  const double from_start = start * (steps - taken);
  const double from_stop = stop * taken;
  const double sum = from_start + from_stop;
  const double stop_share = sum - from_start;
  const double lost_in_sum = (from_start - (sum - stop_share)) + (from_stop - stop_share);
  const double lost_in_products = fma(start, steps - taken, -from_start) + fma(stop, taken, -from_stop);

  const double rough = sum / steps;
  const double remainder = fma(-rough, steps, sum) + (lost_in_sum + lost_in_products);
  const double point = std::isfinite(rough) ? rough + remainder / steps : rough;
  return may_overflow ? point * 0x1p64 : point;
}

// 64 bits for each element of a group. The low halves take a second block, and are drawn only if `wide`.
INLAY_HD void random_bits(const Sequence& s, int64_t group, bool wide, uint64_t (&bits)[sequence_group]) {
  const auto block = static_cast<uint64_t>(group);
  const RandomBlock high = philox(s.seed, s.stream, block);
  const RandomBlock low = wide ? philox(s.seed, s.stream, ~block) : RandomBlock{};
  for (int k = 0; k < sequence_group; ++k) bits[k] = uint64_t{high.word[k]} << 32 | low.word[k];
}

// Box and Muller's transform of two uniform numbers, each from the top `digits` bits.
template <class T, int digits>
INLAY_HD void normal_pair(uint64_t a, uint64_t b, double& x, double& y) {
  constexpr T grid = T{1} / static_cast<T>(uint64_t{1} << digits);
  const T radius = std::sqrt(T{-2} * std::log(static_cast<T>(static_cast<int64_t>(a >> (64 - digits)) + 1) * grid));
  const T angle = static_cast<T>(static_cast<int64_t>(b >> (64 - digits))) * (grid * static_cast<T>(6.283185307179586));
  x = radius * std::cos(angle);
  y = radius * std::sin(angle);
}

// The element of a sequence of random integers that has drawn these bits.
INLAY_HD int64_t random_integer(const Sequence& s, uint64_t bits) {
  const auto offset = static_cast<uint64_t>(static_cast<__uint128_t>(bits) * static_cast<uint64_t>(s.count) >> 64);
  return static_cast<int64_t>(static_cast<uint64_t>(s.first) + offset);
}

// Elements 4 * group to 4 * group + 3 of an integer sequence.
INLAY_HD void generated(const Sequence& s, int64_t group, int64_t (&out)[sequence_group]) {
  if (s.kind == Sequence::Kind::random_integers) {
    uint64_t bits[sequence_group];
    random_bits(s, group, true, bits);
    for (int k = 0; k < sequence_group; ++k) out[k] = random_integer(s, bits[k]);
    return;
  }
  for (int k = 0; k < sequence_group; ++k) {
    const uint64_t offset = static_cast<uint64_t>(group * sequence_group + k) * static_cast<uint64_t>(s.count);
    out[k] = static_cast<int64_t>(static_cast<uint64_t>(s.first) + offset);
  }
}

// The same for any other sequence.
INLAY_HD void generated(const Sequence& s, int64_t group, double (&out)[sequence_group]) {
  if (is_real_range(s)) {
    const bool has_step = s.kind == Sequence::Kind::real_range;
    for (int k = 0; k < sequence_group; ++k) {
      const int64_t i = group * sequence_group + k;
      out[k] = has_step ? fma(static_cast<double>(i), s.step, s.start) : evenly_spaced_point(s, i);
    }
    return;
  }
  uint64_t bits[sequence_group];
  const bool wide = s.count > 24;
  random_bits(s, group, wide, bits);
  if (s.kind == Sequence::Kind::normal) {
    for (int k = 0; k < sequence_group; k += 2) {
      if (wide) {
        normal_pair<double, 53>(bits[k], bits[k + 1], out[k], out[k + 1]);
      } else {
        normal_pair<float, 24>(bits[k], bits[k + 1], out[k], out[k + 1]);
      }
    }
    return;
  }
  const bool uniform = s.kind == Sequence::Kind::uniform;
  const uint64_t kept = ~uint64_t{0} << (64 - (uniform ? s.count : 32));
  for (int k = 0; k < sequence_group; ++k) {
    const double unit = static_cast<double>(static_cast<int64_t>((bits[k] & kept) >> 11)) * 0x1p-53;
    const double toss = unit < s.step ? s.start : 0;
    out[k] = uniform ? unit : toss;
  }
}

}  // namespace inlay::kernels
