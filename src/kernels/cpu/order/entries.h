// An entry is an element's key above its place, as one integer. No two are equal, so any sort of them is stable, and
// gives the same order however the work is shared.
#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>

#include "kernels/order.h"

namespace inlay::kernels::cpu {

// Entry is uint64_t where the key and the place fit in 32 bits each, and else __uint128_t.
template <class T, class Entry>
class Row {
 public:
  Row(const T* elements, int64_t length, bool descending)
      : elements_(elements), length_(length), flip_(descending ? ~SortKey<T>{} : 0) {}

  int64_t length() const { return length_; }
  SortKey<T> key(int64_t place) const { return sort_key(elements_[place]) ^ flip_; }
  static Entry entry(SortKey<T> key, int64_t place) { return Entry{key} << half | static_cast<Entry>(place); }
  Entry operator[](int64_t place) const { return entry(key(place), place); }

  static SortKey<T> key_in(Entry entry) { return static_cast<SortKey<T>>(entry >> half); }

  void unpack(T* values, int64_t* places, const Entry* entries, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) {
      places[i] = static_cast<int64_t>(entries[i] << half >> half);
      values[i] = element_with(key_in(entries[i]) ^ flip_, places[i]);
    }
  }

 private:
  static constexpr int half = 4 * sizeof(Entry);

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
  SortKey<T> flip_;
};

template <class Entry>
void sort_entries(const hwy::Sorter& sorter, Entry* entries, int64_t count) {
  constexpr int64_t few = 8;
  if (count <= few) {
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
