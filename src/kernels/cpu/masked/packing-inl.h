// Turns a mask's bytes into bits, and its bits into positions. Compiled once for each instruction set, so the guard
// toggles.
#if defined(INLAY_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_PACKING_INL_H
#undef INLAY_PACKING_INL_H
#else
#define INLAY_PACKING_INL_H
#endif

#include <array>

#include "kernels/cpu/masked/groups-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {

HWY_INLINE bool is_set(const Bits& bits, int64_t i) { return (bits.words[i / 64] >> i % 64 & 1) != 0; }

// The top bit of each byte is made to say whether it is non-zero, and the product gathers those bits.
HWY_INLINE uint64_t pack_eight(const std::byte* mask) {
  constexpr uint64_t low = 0x7f7f7f7f7f7f7f7f;
  uint64_t bytes;
  std::memcpy(&bytes, mask, sizeof bytes);
  return ((((bytes & low) + low) | bytes) & ~low) * 0x0002040810204081 >> 56;
}

inline Bits pack(uint64_t* words, const std::byte* mask, int64_t length, Reach reach) {
  const hn::CappedTag<uint8_t, 32> d;
  const auto* bytes = reinterpret_cast<const uint8_t*>(mask);
  int64_t set = 0;
  int64_t i = 0;
#pragma GCC unroll 4
  for (; has_vectors && i + 64 <= length; i += 64) {
    uint64_t word = 0;
    if (reach != Reach::near) prefetch_ahead_of(mask + i, 64, prefetch_distance);
    for (int part = 0; part < 64; part += vector_bytes) {
      uint64_t clear = 0;
      hn::StoreMaskBits(d, hn::Eq(hn::LoadU(d, bytes + i + part), hn::Zero(d)), reinterpret_cast<uint8_t*>(&clear));
      word |= clear << part;
    }
    words[i / 64] = ~word;
    set += std::popcount(~word);
  }
  for (; i < length; i += 64) {
    const int64_t left = std::min<int64_t>(64, length - i);
    uint64_t word = 0;
    int64_t bit = 0;
    for (; bit + 8 <= left; bit += 8) word |= pack_eight(mask + i + bit) << bit;
    for (; bit < left; ++bit) word |= uint64_t{bytes[i + bit] != 0} << bit;
    words[i / 64] = word;
    set += std::popcount(word);
  }
  return {words, length, set};
}

inline int64_t count(const uint64_t* words, int64_t length) {
  int64_t set = length % 64 != 0 ? std::popcount(words[length / 64] << (64 - length % 64)) : 0;
  for (int64_t w = 0; w < length / 64; ++w) set += std::popcount(words[w]);
  return set;
}

inline Bits slice(uint64_t* words, const uint64_t* all, int64_t first, int64_t length) {
  const uint64_t* from = all + first / 64;
  const int64_t shift = first % 64;
  int64_t set = 0;
  for (int64_t w = 0; w * 64 < length; ++w) {
    const uint64_t from_next_word = from[w + 1] << 1 << (63 - shift);  // in two steps, as a shift by 64 is undefined
    const uint64_t within_length = ~uint64_t{0} >> std::max<int64_t>(w * 64 + 64 - length, 0);
    words[w] = (from[w] >> shift | from_next_word) & within_length;
    set += std::popcount(words[w]);
  }
  return {words, length, set};
}

// A branch on each bit would be mispredicted. So eight positions are written for each byte, from a table; or, if few
// are set, three for each word whether or not it has them.
inline void decode(SetPositions& positions, const Bits& bits) {
  uint16_t* out = positions.at;
  if (!bits.is_sparse()) {
    static constexpr auto table = [] {
      std::array<std::array<uint16_t, 8>, 256> places{};
      for (unsigned mask = 0; mask < 256; ++mask)
        for (unsigned left = mask, k = 0; left != 0; left = without_lowest_bit(left))
          places[mask][k++] = std::countr_zero(left);
      return places;
    }();
    const hn::CappedTag<uint16_t, 8> d;
    const auto* masks = reinterpret_cast<const uint8_t*>(bits.words);
    auto first = hn::Zero(d);
    for (const uint8_t* end = masks + ceil_div(bits.length, 8); masks != end; first = hn::Add(first, hn::Set(d, 8))) {
      const size_t mask = *masks++;
      for (size_t k = 0; k < 8; k += hn::Lanes(d))
        hn::StoreU(hn::Add(first, hn::LoadU(d, &table[mask][k])), d, out + k);
      out += std::popcount(mask);
    }
    return;
  }
  for (int64_t first = 0; first < bits.length; first += 64) {
    uint64_t word = bits.words[first / 64];
    uint16_t* const end = out + std::popcount(word);
    do {
      for (int k = 0; k < 3; ++k) {
        *out++ = static_cast<uint16_t>(first + std::countr_zero(word));
        word = without_lowest_bit(word);
      }
    } while (word != 0);
    out = end;
  }
}

// Calls visit(k, position) for the k-th set bit, for each k.
template <class Visit>
HWY_INLINE void each_set(const Bits& bits, const Visit& visit) {
  SetPositions positions;
  decode(positions, bits);
  for (int64_t k = 0, set = bits.set; k < set; ++k) visit(k, int64_t{positions.at[k]});
}

// Whether nearly every word is all set or all clear, as under a causal mask or one of whole rows.
inline bool is_clustered(const Bits& bits) {
  int64_t mixed = 0;
  for (int64_t w = 0; w < bits.length / 64; ++w) mixed += is_mixed(bits.words[w]) ? 1 : 0;
  return mixed * 256 < bits.length;
}

}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
