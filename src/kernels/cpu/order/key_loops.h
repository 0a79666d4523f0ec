// The scan with which a selection passes over a row.
#pragma once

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

// Marks each element whose key is from `low` to `high`, and counts those whose key is lower. `count` is below 2^32.
template <class T>
using Marker = int64_t (*)(uint8_t* marks, const T* elements, int64_t count, Packing<T> packing, SortKey<T> low,
                           SortKey<T> high);

// That for the best instruction set that this CPU has.
template <class T>
Marker<T> marker_for();

}  // namespace inlay::kernels::cpu
