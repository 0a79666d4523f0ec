// Moves elements a vector at a time beside their bits. Compiled once for each instruction set, so the guard toggles.
#if defined(INLAY_GROUPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_GROUPS_INL_H
#undef INLAY_GROUPS_INL_H
#else
#define INLAY_GROUPS_INL_H
#endif

#include "kernels/cpu/targets.h"
// After the line above, which configures it.
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "kernels/cpu/masked/bit_loops.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// These loops wait for memory, so 32-byte vectors are as fast as wider ones, and AVX-512 runs the code that AVX2 does.
inline constexpr int vector_bytes = static_cast<int>(hn::MaxLanes(hn::CappedTag<uint8_t, 32>()));
inline constexpr bool has_vectors = vector_bytes >= 16;

inline constexpr int64_t prefetch_distance = 8192;  // in bytes

template <class D>
HWY_INLINE void store(hn::Vec<D> v, D d, std::byte* to, bool stream) {
  auto* lanes = reinterpret_cast<hn::TFromD<D>*>(to);
  if constexpr (hn::MaxLanes(d) * sizeof(hn::TFromD<D>) >= 16) {
    if (stream) {
      hn::Stream(v, d, lanes);
      return;
    }
  }
  hn::StoreU(v, d, lanes);
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const void* from) {
  return hn::LoadU(d, static_cast<const hn::TFromD<D>*>(from));
}

HWY_INLINE bool can_stream(const std::byte* out, Reach reach) {
  return reach == Reach::beyond_cache && reinterpret_cast<uintptr_t>(out) % 64 == 0;
}

// Up to 8 elements of width W in one vector, with tables that say for each of their masks how to move them. Highway 1.0
// has no Expand, and its Compress is slow for narrow lanes.
template <int W>
struct Group {
  static constexpr int bytes = std::min(8 * W, W >= 4 ? vector_bytes : 16);
  static constexpr int size = bytes / W;
  // AVX2 shuffles bytes only within 16, but 4-byte lanes across all 32.
  using Lane = std::conditional_t<bytes == 32, uint32_t, uint8_t>;
  static constexpr int lanes = bytes / sizeof(Lane);
  static constexpr int lanes_each = W / sizeof(Lane);
  using D = hn::FixedTag<Lane, lanes>;
  using V = hn::Vec<D>;

  struct Tables {
    constexpr Tables() {
      for (int mask = 0; mask < 1 << size; ++mask) {
        for (int lane = 0, taken = 0; lane < lanes; ++lane) {
          if ((mask >> lane / lanes_each & 1) == 0) continue;
          compress[mask][taken] = static_cast<int8_t>(lane);
          expand[mask][lane] = static_cast<int8_t>(taken);
          ++taken;
          set[mask][lane] = -1;
        }
      }
    }
    alignas(32) int8_t compress[1 << size][lanes] = {};
    alignas(32) int8_t expand[1 << size][lanes] = {};
    alignas(32) int8_t set[1 << size][lanes] = {};
  };
  static constexpr Tables tables{};

  // A table has a byte for each lane, which keeps it small and its index free.
  HWY_INLINE static V entry(const int8_t* row) {
    if constexpr (bytes == 32) {
      return hn::BitCast(D(), hn::PromoteTo(hn::RebindToSigned<D>(), load(hn::Rebind<int8_t, D>(), row)));
    } else {
      return load(D(), row);
    }
  }
  HWY_INLINE static V shuffle(V v, const int8_t* order) {
    if constexpr (bytes == 32) {
      return hn::TableLookupLanes(v, hn::IndicesFromVec(D(), entry(order)));
    } else {
      return hn::TableLookupBytes(v, entry(order));
    }
  }
  HWY_INLINE static size_t bytes_set(size_t mask) { return static_cast<size_t>(std::popcount(mask)) * W; }
  HWY_INLINE static V set(size_t mask) { return entry(tables.set[mask]); }

  // Calls body(byte offset, mask) for each whole group, and gives the number of elements done. `reading`
  // is the dense memory that the body loads.
  template <class Body>
  HWY_INLINE static int64_t each(const Bits& bits, const std::byte* reading, Reach reach, bool skip_clear,
                                 const Body& body) {
    const int64_t words = bits.length / 64;
    const uint64_t* from = bits.words;
    for (int64_t w = 0; w < words; ++w) {
      if (skip_clear && from[w] == 0) continue;
      const auto* masks = reinterpret_cast<const uint8_t*>(from + w);
      if (reach != Reach::near) prefetch_ahead_of(reading + w * 64 * W, 64 * W, prefetch_distance);
#pragma GCC unroll 8
      for (int64_t first = 0; first < 64; first += 8) {
        const size_t eight = masks[first / 8];
        for (int k = 0; k < 8; k += size) body((w * 64 + first + k) * W, eight >> k & ((1U << size) - 1));
      }
    }
    int64_t first = words * 64;
#pragma GCC unroll 1
    for (; first + size <= bits.length; first += size) body(first * W, from[words] >> first % 64 & ((1U << size) - 1));
    return first;
  }
};

// Entries on their way to a list. They gather in a buffer, where a vector may overrun them, and leave in whole cache
// lines. Leaving often keeps reads and writes in flight together, which is a fifth faster than a chunk at a time.
class Outlet {
 public:
  static constexpr int64_t capacity = 2048;  // bytes between two drains

  Outlet(std::byte* list, int64_t bytes, bool stream)
      : list_(list), skipped_(static_cast<int64_t>(reinterpret_cast<uintptr_t>(list) % 64)), stream_(stream) {
    if (stream && list != nullptr) __builtin_prefetch(list + bytes, 1);  // the last line is only partly written
  }
  std::byte* begin() { return buffer_ + skipped_; }
  // Takes the end of the entries, and gives their new end.
  HWY_INLINE std::byte* drain(std::byte* end) {
    if (list_ == nullptr) return begin();
    const int64_t whole = (end - buffer_) & -64;
    if (whole == 0) return end;
    if (skipped_ > 0) std::memcpy(list_, begin(), 64 - skipped_);
    const int64_t first = skipped_ > 0 ? 64 : 0;
    if (stream_) {
      write_lines<true>(list_ + (first - skipped_), buffer_ + first, whole - first);
    } else {
      write_lines<false>(list_ + (first - skipped_), buffer_ + first, whole - first);
    }
    list_ += whole - skipped_;
    skipped_ = 0;
    std::memcpy(buffer_, buffer_ + whole, 64);
    return end - whole;
  }
  void finish(const std::byte* end) {
    if (list_ != nullptr) std::memcpy(list_, begin(), end - begin());
  }

 private:
  template <bool Stream>
  static void write_lines(std::byte* to, const std::byte* from, int64_t bytes) {
    const hn::CappedTag<uint8_t, 32> d;
    for (const std::byte* end = from + bytes; from != end; from += 64, to += 64)
      for (int at = 0; at < 64; at += vector_bytes) store(load(d, from + at), d, to + at, Stream);
  }

  // Within one page: a store that straddles two, among streamed ones, costs a fifth of the speed.
  alignas(4096) std::byte buffer_[64 + capacity + 64];
  std::byte* list_;
  int64_t skipped_;  // so that the buffer's lines are the list's
  bool stream_;
};

}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
