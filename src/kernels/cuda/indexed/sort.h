// CUB's radix sort, in a file of its own because it is slow to compile.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

// A stable sort by the low `bits` of the keys, which takes the entries along.
void sort_pairs(Gpu& gpu, uint64_t* sorted_keys, int64_t* sorted_entries, const uint64_t* keys, const int64_t* entries,
                int64_t count, int bits);

// Sorts positions, which are -1 or below `extent`, with -1 last. `entries` gets the place that each came from, in
// increasing order among equals.
void sort_positions(Gpu& gpu, int64_t* sorted, int64_t* entries, const int64_t* positions, int64_t count,
                    int64_t extent);

}  // namespace inlay::kernels::cuda
