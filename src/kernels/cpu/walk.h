// Ways to step through a planned loop on one thread.
#pragma once

#include <algorithm>

#include "kernels/loop.h"

namespace inlay::kernels::cpu {

// Calls body(offsets, length) for each piece of an innermost row that the steps from `begin` to `end` cover.
template <int N, class Body>
void for_each_run(const Loop<N>& loop, int64_t begin, int64_t end, const Body& body) {
  while (begin < end) {
    int64_t offsets[N];
    loop.offsets(begin, offsets);
    const int64_t length = loop.rank == 1 ? end - begin : std::min(end - begin, loop.size[0] - begin % loop.size[0]);
    body(offsets, length);
    begin += length;
  }
}

inline int64_t offset_at(const Loop<1>& loop, int64_t position) {
  if (loop.rank == 1) return position * loop.stride[0][0];
  int64_t offset[1];
  loop.offsets(position, offset);
  return offset[0];
}

// Calls body(offsets) for each of those steps.
template <int N, class Body>
void for_each_step(const Loop<N>& loop, int64_t begin, int64_t end, const Body& body) {
  int64_t steps[N];
  std::copy_n(loop.stride[0], N, steps);
  for_each_run(loop, begin, end, [&](const int64_t* first, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      int64_t offsets[N];
      for (int k = 0; k < N; ++k) offsets[k] = first[k] + i * steps[k];
      body(offsets);
    }
  });
}

// Calls body(offset_at), with a function that has no test and no division in the usual case.
template <class Body>
void with_offsets(const Loop<1>& loop, const Body& body) {
  if (loop.rank == 1) {
    body([step = loop.stride[0][0]](int64_t position) { return position * step; });
  } else {
    body([&](int64_t position) { return offset_at(loop, position); });
  }
}

}  // namespace inlay::kernels::cpu
