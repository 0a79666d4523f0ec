// The scans with which a selection passes over a row.
#pragma once

#include <tuple>

#include "kernels/order.h"

namespace inlay::kernels::cpu {

// How the elements of a row become entries.
template <class T>
struct Packing {
  SortKey<T> key(T element) const { return (sort_key(element) ^ flip) - least; }

  SortKey<T> flip;   // all ones for a descending order
  SortKey<T> least;  // no flipped key is lower
  int place_bits;
};

inline constexpr int64_t key_groups = 64;

template <class T>
struct KeyLoops {
  // Marks each element whose key is from `low` to `high`, and counts those whose key is lower.
  int64_t (*mark)(uint8_t* marks, const T* elements, int64_t count, Packing<T> packing, SortKey<T> low,
                  SortKey<T> high);
  // The least key in each group. The elements are dealt to the groups in turn, and any left over are ignored.
  void (*find_least)(SortKey<T>* least, const T* elements, int64_t count, Packing<T> packing);
};

using AllKeyLoops = std::tuple<KeyLoops<int32_t>, KeyLoops<int64_t>, KeyLoops<float>, KeyLoops<double>>;

// Sorts so many entries at most, no two of which are equal. The general sort takes as long for a few as for hundreds.
inline constexpr int64_t few_entries = 64;
void sort_few(uint64_t* entries, int64_t count);

// Those for the best instruction set that this CPU has.
const AllKeyLoops& all_key_loops();

template <class T>
const KeyLoops<T>& key_loops() {
  return std::get<KeyLoops<T>>(all_key_loops());
}

}  // namespace inlay::kernels::cpu
