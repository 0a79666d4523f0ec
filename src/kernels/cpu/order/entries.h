// An entry is an element's key above its place, as one integer. No two are equal, so any sort of them is stable, and
// gives the same order however the work is shared.
#pragma once

#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>

#include <algorithm>

#include "kernels/cpu/order/key_loops.h"

namespace inlay::kernels::cpu {

// Entry is uint64_t where the key and the place fit in it together, and else __uint128_t.
template <class T, class Entry>
class Row {
 public:
  Row(const T* elements, int64_t length, Packing<T> packing)
      : elements_(elements), length_(length), packing_(packing) {}

  const T* elements() const { return elements_; }
  int64_t length() const { return length_; }
  const Packing<T>& packing() const { return packing_; }
  Entry operator[](int64_t place) const {
    return Entry{packing_.key(elements_[place])} << place_bits() | static_cast<Entry>(place);
  }
  SortKey<T> key_in(Entry entry) const { return static_cast<SortKey<T>>(entry >> place_bits()); }
  Entry last_entry_with(SortKey<T> key) const { return Entry{key} << place_bits() | of_place(); }

  void unpack(T* values, int64_t* places, const Entry* entries, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) {
      places[i] = static_cast<int64_t>(entries[i] & of_place());
      values[i] = element_with((key_in(entries[i]) + packing_.least) ^ packing_.flip, places[i]);
    }
  }

 private:
  // It is a constant wherever it can be.
  int place_bits() const { return sizeof(Entry) == 2 * sizeof(T) ? 8 * sizeof(T) : packing_.place_bits; }
  Entry of_place() const { return (Entry{1} << place_bits()) - 1; }

  // The key says all but the sign of a zero and the bits of a NaN, which spares a fetch from anywhere in the row.
  T element_with(SortKey<T> key, int64_t place) const {
    constexpr SortKey<T> top_bit = SortKey<T>{1} << (8 * sizeof(T) - 1);
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(key ^ top_bit);
    } else {
      if (key == top_bit || key == ~SortKey<T>{}) return elements_[place];
      return bit_cast<T>(key > top_bit ? key - top_bit : -key);
    }
  }

  const T* elements_;
  int64_t length_;
  Packing<T> packing_;
};

template <class Entry>
void sort_entries(const hwy::Sorter& sorter, Entry* entries, int64_t count) {
  if constexpr (sizeof(Entry) == sizeof(uint64_t)) {
    if (count <= few_entries) return sort_few(entries, count);
  }
  constexpr int64_t few = 8;
  // Highway sorts 128-bit numbers only in vectors.
  static const bool can_sort =
      sizeof(Entry) == sizeof(uint64_t) || (hwy::SupportedTargets() & ~(HWY_SCALAR | HWY_EMU128)) != 0;
  if (count <= few || !can_sort) {
    std::sort(entries, entries + count);
  } else if constexpr (sizeof(Entry) == sizeof(uint64_t)) {
    sorter(entries, count, hwy::SortAscending());
  } else {
    sorter(reinterpret_cast<hwy::uint128_t*>(entries), count, hwy::SortAscending());
  }
}

// `count` entries from all over the row, in order. They are unevenly spaced, lest they keep step with a pattern.
template <class T, class Entry>
void take_sample(const hwy::Sorter& sorter, Entry* sample, int64_t count, const Row<T, Entry>& row) {
  const int64_t spacing = row.length() / count;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t fraction = static_cast<uint64_t>(i) * 0x9e3779b97f4a7c15 >> 48;
    sample[i] = row[i * spacing + static_cast<int64_t>(fraction * spacing >> 16)];
  }
  sort_entries(sorter, sample, count);
}

}  // namespace inlay::kernels::cpu
