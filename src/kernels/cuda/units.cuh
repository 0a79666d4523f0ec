// What a thread loads and stores at once: a 16-byte vector or a single element, and the mask bytes that go with it.
#pragma once

#include "kernels/cuda/walk.cuh"

namespace inlay::kernels::cuda {

// Units that a thread of a memory-bound kernel loads before it uses the first.
inline constexpr int in_flight = 4;

template <int N>
struct alignas(4 * N) Words {
  uint32_t word[N];
};
// Data of `Bytes` bytes that one instruction moves.
template <int Bytes>
using Raw = std::conditional_t<Bytes == 1, uint8_t, std::conditional_t<Bytes == 2, uint16_t, Words<(Bytes + 3) / 4>>>;

template <class T>
__device__ T& at(std::byte* address) {
  return *reinterpret_cast<T*>(address);
}

// Makes each byte 1 unless it is 0. The sum carries into the top bit of a byte that has any lower one.
// See Note [Bool bytes].
template <int N>
__device__ Words<N> as_bools(Words<N> bytes) {
  for (uint32_t& word : bytes.word) word = (((word & 0x7f7f7f7fU) + 0x7f7f7f7fU) | word) >> 7 & 0x01010101U;
  return bytes;
}

// ---- For kernels that compute: V elements of a known type ----

template <class T, int V>
struct Pack {
  __device__ static Pack load(const void* from) {
    if constexpr (V == 1) {
      return {{load_element<T>(from)}};
    } else if constexpr (std::is_same_v<T, bool>) {
      return bit_cast<Pack>(as_bools(*static_cast<const Raw<V>*>(from)));
    } else {
      return bit_cast<Pack>(*static_cast<const Raw<sizeof(T) * V>*>(from));
    }
  }
  __device__ static Pack repeat(T value) {
    Pack pack;
    for (T& element : pack.element) element = value;
    return pack;
  }
  __device__ void store(std::byte* to) const {
    if constexpr (V == 1) {
      at<T>(to) = element[0];
    } else {
      at<Raw<sizeof(T) * V>>(to) = bit_cast<Raw<sizeof(T) * V>>(*this);
    }
  }

  T element[V];
};

template <class T>
inline constexpr int per_vector = vector_bytes / sizeof(T);

// ---- The mask bytes of V elements, each made 0 or 1 ----

template <int V>
struct Flags {
  static constexpr int words = (V + 3) / 4;
  static constexpr uint32_t full = 0x01010101U >> (V < 4 ? 32 - 8 * V : 0);

  __device__ static Flags load(std::byte* from) {
    if constexpr (V < 4) {
      return {as_bools<1>({{at<Raw<V>>(from)}})};
    } else {
      return {as_bools(at<Raw<V>>(from))};
    }
  }
  // The flags of each of a thread's units; none are set in those that it lacks.
  template <int N>
  __device__ static void load(Flags (&flags)[in_flight], const Cursor<N>& cursor, int operand) {
    for (Flags& unit : flags) unit = {};
    if (V > 1 && cursor.repeats(operand)) {
      const uint32_t word = cursor.units > 0 && load_element<bool>(cursor.at[operand]) ? full : 0;
      for (int k = 0; k < in_flight; ++k)
        for (uint32_t& part : flags[k].bytes.word) part = k < cursor.units ? word : 0;
      return;
    }
    for (int k = 0; k < in_flight; ++k)
      if (k < cursor.units) flags[k] = load(cursor.unit(operand, k));
  }

  __device__ bool operator[](int i) const { return (bytes.word[i / 4] & 1U << i % 4 * 8) != 0; }
  __device__ bool any() const {
    uint32_t found = 0;
    for (const uint32_t word : bytes.word) found |= word;
    return found != 0;
  }
  __device__ bool all() const {
    uint32_t found = full;
    for (const uint32_t word : bytes.word) found &= word;
    return found == full;
  }

  Words<words> bytes;
};

// Note [Whole sectors]. Memory is written in 32-byte sectors, and one that is written in part must be read first,
// which is slower when the cache does it than when a kernel does. So an in-place kernel skips the sectors that the
// mask leaves alone, and writes the others whole.

// The lanes whose units share a sector with this lane's, as bits.
template <int UnitBytes>
__device__ uint32_t sector_lanes() {
  constexpr int lanes = sector_bytes / UnitBytes;
  return whole_warp >> (warp_size - lanes) << (lane_index() & -lanes);
}
// Every thread of the warp must call this.
template <int UnitBytes>
__device__ bool sector_is_touched(bool mine) {
  return (__ballot_sync(whole_warp, mine) & sector_lanes<UnitBytes>()) != 0;
}

// ---- For kernels that only move data, and so need only its width ----

// An immediate, repeated to fill a vector; zeros for any other view.
inline Words<4> immediate_bits(const View& view) {
  Words<4> bits = {};
  for (int64_t byte = 0; view.immediate && byte < vector_bytes; byte += view.width())
    memcpy(reinterpret_cast<std::byte*>(&bits) + byte, view.data, view.width());
  return bits;
}

template <class T>
struct Single {
  using Data = T;
  static constexpr int elements = 1;

  // The element at `from`, or the immediate if that is null.
  __device__ static T repeat(std::byte* from, Words<4> immediate = {}) {
    if (from != nullptr) return at<T>(from);
    T value;
    memcpy(&value, &immediate, sizeof value);
    return value;
  }
  __device__ static T blend(Flags<1> flags, T set, T clear) { return flags.any() ? set : clear; }
};

template <int Width>
struct Vector {
  using Data = Words<4>;
  static constexpr int elements = vector_bytes / Width;

  __device__ static Data repeat(std::byte* from, Words<4> immediate = {}) {
    if (from == nullptr) return immediate;
    Data data;
    for (int j = 0; j < 4; ++j) {
      if constexpr (Width < 4) {
        data.word[j] = at<Raw<Width>>(from) * (Width == 1 ? 0x01010101U : 0x00010001U);
      } else {
        data.word[j] = at<uint32_t>(from + 4 * j % Width);
      }
    }
    return data;
  }
  __device__ static Data blend(Flags<elements> flags, Data set, Data clear) {
    Data data;
    for (int j = 0; j < 4; ++j) {
      const int first = 4 * j / Width;
      if constexpr (Width < 4) {
        const uint32_t ones = flags.bytes.word[first / 4] * 0xff;
        const uint32_t doubling_two_bytes = first % 4 == 0 ? 0x1100 : 0x3322;
        const uint32_t chosen = Width == 1 ? ones : __byte_perm(ones, 0, doubling_two_bytes);
        data.word[j] = (set.word[j] & chosen) | (clear.word[j] & ~chosen);
      } else {
        data.word[j] = flags[first] ? set.word[j] : clear.word[j];
      }
    }
    return data;
  }
};

// Calls f with a value of a type that has the dtype's size and alignment.
template <class F>
void with_word(DType type, F&& f) {
  switch (element_size(type)) {
    case 1: return f(uint8_t{});
    case 2: return f(uint16_t{});
    case 4: return f(uint32_t{});
    case 8: return is_complex(type) ? f(Complex<uint32_t>{}) : f(uint64_t{});
    default: return f(Complex<uint64_t>{});
  }
}

// Calls f(unit, tiles) for each part of the operands, of which the first has the given dtype.
template <int N, class F>
void for_each_part(const Elementwise<N>& operands, DType type, int units_per_thread, F&& f) {
  with_word(type, [&](auto word) {
    if (operands.has_vectors()) f(Vector<sizeof word>{}, operands.vectors(units_per_thread));
    if (operands.has_singles()) f(Single<decltype(word)>{}, operands.singles(units_per_thread));
  });
}

// Loads a thread's units of one input, which may repeat along the line or be immediate.
template <class Unit, int N, class Wanted>
__device__ void load_units(typename Unit::Data (&units)[in_flight], const Cursor<N>& cursor, int operand,
                           Words<4> immediate, Wanted wanted) {
  if (cursor.repeats(operand)) {
    const auto value = Unit::repeat(cursor.units > 0 ? cursor.at[operand] : nullptr, immediate);
    for (auto& unit : units) unit = value;
    return;
  }
  for (int k = 0; k < in_flight; ++k) {
    units[k] = {};
    if (k < cursor.units && wanted(k)) units[k] = at<typename Unit::Data>(cursor.unit(operand, k));
  }
}

}  // namespace inlay::kernels::cuda
