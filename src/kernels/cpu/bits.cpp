#include "kernels/cpu/bits.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/bits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// These loops wait for memory, so 32-byte vectors are as fast as wider ones, and AVX-512 runs the code that AVX2 does.
constexpr int vector_bytes = static_cast<int>(hn::MaxLanes(hn::CappedTag<uint8_t, 32>()));
constexpr bool has_vectors = vector_bytes >= 16;

HWY_INLINE bool is_set(const Bits& bits, int64_t i) { return (bits.words[i / 64] >> i % 64 & 1) != 0; }

// The hardware's own prefetching stops at each page, and while a chunk's other work is done.
template <int Bytes>
HWY_INLINE void prefetch_ahead_of(const std::byte* reading) {
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(reading) + 8192;  // not a pointer: it may lie beyond the tensor
  for (int line = 0; line < Bytes; line += 64)                          // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(ahead + line), 0, 2);
}

// The top bit of each byte is made to say whether it is non-zero, and the product gathers those bits.
HWY_INLINE uint64_t pack_eight(const std::byte* mask) {
  constexpr uint64_t low = 0x7f7f7f7f7f7f7f7f;
  uint64_t bytes;
  std::memcpy(&bytes, mask, sizeof bytes);
  return ((((bytes & low) + low) | bytes) & ~low) * 0x0002040810204081 >> 56;
}

Bits pack(uint64_t* words, const std::byte* mask, int64_t length, Reach reach) {
  const hn::CappedTag<uint8_t, 32> d;
  const auto* bytes = reinterpret_cast<const uint8_t*>(mask);
  int64_t set = 0, i = 0;
#pragma GCC unroll 4
  for (; has_vectors && i + 64 <= length; i += 64) {
    uint64_t word = 0;
    if (reach != Reach::near) prefetch_ahead_of<64>(mask + i);
    for (int part = 0; part < 64; part += vector_bytes) {
      uint64_t clear = 0;
      hn::StoreMaskBits(d, hn::Eq(hn::LoadU(d, bytes + i + part), hn::Zero(d)), reinterpret_cast<uint8_t*>(&clear));
      word |= clear << part;
    }
    set += std::popcount(words[i / 64] = ~word);
  }
  for (; i < length; i += 64) {
    const int64_t left = std::min<int64_t>(64, length - i);
    uint64_t word = 0;
    int64_t bit = 0;
    for (; bit + 8 <= left; bit += 8) word |= pack_eight(mask + i + bit) << bit;
    for (; bit < left; ++bit) word |= uint64_t{bytes[i + bit] != 0} << bit;
    set += std::popcount(words[i / 64] = word);
  }
  return {words, length, set};
}

int64_t count(const uint64_t* words, int64_t length) {
  int64_t set = length % 64 != 0 ? std::popcount(words[length / 64] << (64 - length % 64)) : 0;
  for (int64_t w = 0; w < length / 64; ++w) set += std::popcount(words[w]);
  return set;
}

Bits slice(uint64_t* words, const uint64_t* all, int64_t first, int64_t length) {
  all += first / 64, first %= 64;
  int64_t set = 0;
  for (int64_t w = 0; w * 64 < length; ++w) {
    const uint64_t word = all[w] >> first | all[w + 1] << 1 << (63 - first);
    set += std::popcount(words[w] = word & ~uint64_t{0} >> std::max<int64_t>(w * 64 + 64 - length, 0));
  }
  return {words, length, set};
}

// A branch on each bit would be mispredicted. So eight positions are written for each byte, from a table; or, if few
// are set, three for each word whether or not it has them.
void decode(SetPositions& positions, const Bits& bits) {
  uint16_t* out = positions.at;
  if (!bits.is_sparse()) {
    static constexpr auto table = [] {
      std::array<std::array<uint16_t, 8>, 256> places{};
      for (unsigned mask = 0; mask < 256; ++mask)
        for (unsigned left = mask, k = 0; left != 0; left &= left - 1) places[mask][k++] = std::countr_zero(left);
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
      for (int k = 0; k < 3; ++k, word &= word - 1) *out++ = static_cast<uint16_t>(first + std::countr_zero(word));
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

template <class D>
HWY_INLINE void store(hn::Vec<D> v, D d, std::byte* to, bool stream) {
  auto* lanes = reinterpret_cast<hn::TFromD<D>*>(to);
  if constexpr (hn::MaxLanes(d) * sizeof(hn::TFromD<D>) >= 16) {
    if (stream) return hn::Stream(v, d, lanes);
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
  static constexpr int bytes = std::min(8 * W, W >= 4 ? vector_bytes : 16), size = bytes / W;
  // AVX2 shuffles bytes only within 16, but 4-byte lanes across all 32.
  using Lane = std::conditional_t<bytes == 32, uint32_t, uint8_t>;
  static constexpr int lanes = bytes / sizeof(Lane), lanes_each = W / sizeof(Lane);
  using D = hn::FixedTag<Lane, lanes>;
  using V = hn::Vec<D>;

  struct Tables {
    constexpr Tables() {
      for (int mask = 0; mask < 1 << size; ++mask) {
        for (int lane = 0, taken = 0; lane < lanes; ++lane) {
          if ((mask >> lane / lanes_each & 1) == 0) continue;
          compress[mask][taken] = static_cast<int8_t>(lane);
          expand[mask][lane] = static_cast<int8_t>(taken++);
          set[mask][lane] = -1;
        }
      }
    }
    alignas(32) int8_t compress[1 << size][lanes] = {}, expand[1 << size][lanes] = {}, set[1 << size][lanes] = {};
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
      if (reach != Reach::near) prefetch_ahead_of<64 * W>(reading + w * 64 * W);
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

template <int W>
HWY_INLINE void move(std::byte* to, int64_t to_index, const std::byte* from, int64_t from_index) {
  std::memmove(to + to_index * W, from + from_index * W, W);
}

// Whether nearly every word is all set or all clear, as under a causal mask or one of whole rows.
bool is_clustered(const Bits& bits) {
  int64_t mixed = 0;
  for (int64_t w = 0; w < bits.length / 64; ++w) mixed += bits.words[w] + 1 > 1 ? 1 : 0;
  return mixed * 256 < bits.length;
}

// Load, blend and store: AVX2's masked store is slow on AMD.
template <int W>
void blend(std::byte* out, const std::byte* in, const std::byte* value, bool repeats, const Bits& bits, Reach reach) {
  const auto value_at = [value, keep = repeats ? 0 : ~int64_t{0}](int64_t at) HWY_ATTR { return value + (at & keep); };
  if (out == in && bits.is_sparse())
    return each_set(bits, [=](int64_t, int64_t i) HWY_ATTR { move<W>(out, i, value_at(i * W), 0); });
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<W>;
    const typename G::D d;
    const auto mix = [=](const Bits& part, int64_t first, bool bypass) HWY_ATTR {
      return G::each(part, in + first, reach, false, [=](int64_t at, size_t mask) HWY_ATTR {
        const auto mixed = hn::IfVecThenElse(G::set(mask), load(d, value_at(first + at)), load(d, in + first + at));
        store(mixed, d, out + first + at, bypass);
      });
    };
    const bool stream = can_stream(out, reach);
    // A line that has just been loaded gains nothing from bypassing the cache.
    const bool stream_mixed = stream && out != in;
    if (!is_clustered(bits)) done = stream_mixed ? mix(bits, 0, true) : mix(bits, 0, false);
    for (const hn::CappedTag<uint8_t, 32> whole; done + 64 <= bits.length; done += 64) {
      const uint64_t* word = bits.words + done / 64;
      if (*word + 1 > 1) {
        mix({word, 64, 0}, done * W, stream_mixed);
      } else if (const bool set = *word != 0; (set ? value : in) != out) {
        for (int64_t at = done * W; at < (done + 64) * W; at += vector_bytes)
          store(load(whole, set ? value_at(at) : in + at), whole, out + at, stream);
      }
    }
    if (done % 64 == 0) done += mix({bits.words + done / 64, bits.length - done, 0}, done * W, false);
  }
  for (int64_t i = done; i < bits.length; ++i) move<W>(out, i, is_set(bits, i) ? value_at(i * W) : in + i * W, 0);
}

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
    (stream_ ? write_lines<true> : write_lines<false>)(list_ + (first - skipped_), buffer_ + first, whole - first);
    list_ += whole - std::exchange(skipped_, 0);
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

template <int W>
void compress(std::byte* compact, std::byte* rest, const std::byte* dense, const Bits& bits, Reach reach) {
  const bool only_set = rest == nullptr || rest == dense;
  if (only_set && bits.is_sparse()) {
    return each_set(bits, [=](int64_t k, int64_t at) HWY_ATTR {
      if (compact != nullptr) move<W>(compact, k, dense, at);
      if (rest != nullptr) std::memset(rest + at * W, 0, W);
    });
  }
  Outlet outlet(compact, bits.set * W, reach == Reach::beyond_cache);
  std::byte* end = outlet.begin();
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<W>;
    const typename G::D d;
    const auto pick = [&](const std::byte* from, size_t mask) HWY_ATTR {
      const auto v = load(d, from);
      store(G::shuffle(v, G::tables.compress[mask]), d, std::exchange(end, end + G::bytes_set(mask)), false);
      return hn::AndNot(G::set(mask), v);
    };
    const bool stream = !only_set && can_stream(rest, reach);
    for (; done + G::size <= bits.length; end = outlet.drain(end)) {
      const Bits part{bits.words + done / 64, std::min(Outlet::capacity / W, bits.length - done), 0};
      const std::byte* from = dense + done * W;
      if (rest == nullptr) {
        done += G::each(part, from, reach, true, [&](int64_t at, size_t mask) HWY_ATTR { pick(from + at, mask); });
      } else {
        done += G::each(part, from, reach, only_set, [&, to = rest + done * W](int64_t at, size_t mask) HWY_ATTR {
          store(pick(from + at, mask), d, to + at, stream);
        });
      }
    }
  }
  constexpr std::byte zero[W] = {};
  for (int64_t i = done; i < bits.length; ++i) {
    const bool set = is_set(bits, i);
    move<W>(end, 0, dense, i);
    end += set ? W : 0;
    if (rest != nullptr) move<W>(rest, i, set ? zero : dense + i * W, 0);
    if (i % 64 == 63) end = outlet.drain(end);
  }
  outlet.finish(end);
}

template <int W>
void expand(std::byte* dense, const std::byte* compact, const Bits& bits, bool keep, Reach reach) {
  if (keep && bits.is_sparse())
    return each_set(bits, [=](int64_t k, int64_t at) HWY_ATTR { move<W>(dense, at, compact, k); });
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<W>;
    const typename G::D d;
    const auto spread = [&](size_t mask) HWY_ATTR {
      const auto entries = load(d, std::exchange(compact, compact + G::bytes_set(mask)));
      return hn::And(G::set(mask), G::shuffle(entries, G::tables.expand[mask]));
    };
    if (keep) {
      done = G::each(bits, dense, reach, true, [&](int64_t at, size_t mask) HWY_ATTR {
        store(hn::Or(spread(mask), hn::AndNot(G::set(mask), load(d, dense + at))), d, dense + at, false);
      });
    } else {
      const bool stream = can_stream(dense, reach);
      done = G::each(bits, compact, reach, false,
                     [&](int64_t at, size_t mask) HWY_ATTR { store(spread(mask), d, dense + at, stream); });
    }
  }
  constexpr std::byte zero[W] = {};
  for (int64_t i = done; i < bits.length; ++i) {
    const bool set = is_set(bits, i);
    move<W>(dense, i, set ? compact : keep ? dense + i * W : zero, 0);
    compact += set ? W : 0;
  }
}

template <class T>
double split_sum(std::byte* rest, const std::byte* grad, const Bits& bits, Reach reach) {
  constexpr int width = sizeof(T);
  const auto* values = reinterpret_cast<const T*>(grad);
  double sum = 0;
  if ((rest == nullptr || rest == grad) && bits.is_sparse()) {
    each_set(bits, [&](int64_t, int64_t at) HWY_ATTR {
      sum += values[at];
      if (rest != nullptr) reinterpret_cast<T*>(rest)[at] = 0;
    });
    return sum;
  }
  int64_t done = 0;
  if constexpr (has_vectors) {
    using G = Group<width>;
    const typename G::D d;
    const hn::Repartition<T, typename G::D> reals;
    auto even = hn::Zero(reals), odd = even;
    const bool stream = rest != grad && can_stream(rest, reach);
    done = G::each(bits, grad, reach, rest == nullptr || rest == grad, [&](int64_t at, size_t mask) HWY_ATTR {
      const auto v = load(d, grad + at), set = G::set(mask);
      const auto next = hn::Add(even, hn::BitCast(reals, hn::And(set, v)));
      even = odd, odd = next;
      if (rest != nullptr) store(hn::AndNot(set, v), d, rest + at, stream);
    });
    T parts[G::size];
    hn::StoreU(hn::Add(even, odd), reals, parts);
    for (const T part : parts) sum += part;
  }
  for (int64_t i = done; i < bits.length; ++i) {
    const bool set = is_set(bits, i);
    sum += set ? values[i] : 0;
    if (rest != nullptr) reinterpret_cast<T*>(rest)[i] = set ? 0 : values[i];
  }
  return sum;
}

template <int W>
constexpr BitLoops loops_of = {blend<W>, compress<W>, expand<W>};

const MaskLoops* loops() {
  static constexpr MaskLoops all = {pack,
                                    slice,
                                    count,
                                    decode,
                                    {split_sum<float>, split_sum<double>},
                                    {loops_of<1>, loops_of<2>, loops_of<4>, loops_of<8>, loops_of<16>}};
  return &all;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(loops);

const MaskLoops& mask_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace inlay::kernels::cpu
#endif
