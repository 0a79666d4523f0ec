// Work that comes in uneven pieces, each of which needs some memory of its own.
#pragma once

#include <atomic>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {

// Calls body(job, room) for each job, on whichever thread is free. `room` is so many floats that start a cache line,
// and `cost` is that of one job, as parallel_for counts it.
template <class Body>
void for_each_job(int64_t jobs, int64_t cost, int64_t floats, const Body& body) {
  const int64_t workers = threads_for(jobs, cost);
  const int64_t pitch = ceil_div(floats, 16) * 16;
  const Scratch<float> rooms(backend(), workers * pitch);
  std::atomic<int64_t> next = 0;
  parallel_for(workers, bytes_per_thread, [&](int64_t worker, int64_t /*end*/) {
    for (int64_t job = next++; job < jobs; job = next++) body(job, rooms.data() + worker * pitch);
  });
}

}  // namespace inlay::kernels::cpu
