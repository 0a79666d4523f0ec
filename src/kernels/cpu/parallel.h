// The CPU's threads.
#pragma once

#include <algorithm>
#include <cstdint>

namespace inlay::kernels::cpu {

// 1 in a forked child, where OpenMP would hang.
int thread_count();
void set_thread_count(int count);

// Below this many bytes of memory traffic, waking a second thread costs more than it saves.
inline constexpr int64_t bytes_per_thread = int64_t{1} << 17;

// Calls task(context, part) for each part from 0 to parts - 1, each on a thread of its own where one can be had.
void run_parts(int parts, void (*task)(const void* context, int part), const void* context);

// Splits [0, count) into at most one range per thread, each a multiple of `align` long (but for the last), and calls
// body(begin, end) on each. `cost` is the bytes that one item moves, or their equivalent in time. The split depends on
// the thread count, so results must not. The body must not throw.
template <class Body>
void parallel_for(int64_t count, int64_t cost, const Body& body, int64_t align = 1) {
  if (count <= 0) return;
  const double wanted = static_cast<double>(count) * static_cast<double>(cost) / bytes_per_thread;
  const int64_t blocks = wanted < 2 ? 1 : (count + align - 1) / align;
  const int parts = blocks < 2 ? 1 : static_cast<int>(std::min({wanted, 1.0 * thread_count(), 1.0 * blocks}));
  if (parts < 2) return body(int64_t{0}, count);
  const auto task = [&](int part) {
    const auto edge = [&](int at) {
      return std::min(count, (blocks / parts * at + blocks % parts * at / parts) * align);
    };
    body(edge(part), edge(part + 1));
  };
  run_parts(
      parts, [](const void* context, int part) { (*static_cast<decltype(&task)>(context))(part); }, &task);
}

// Shares `outer` x `parts` items among threads as rectangles, and calls body(outer_begin, outer_end, begin, end).
template <class Body>
void parallel_grid(int64_t outer, int64_t parts, int64_t cost, const Body& body) {
  if (outer >= parts) {
    parallel_for(outer, cost * parts, [&](int64_t begin, int64_t end) { body(begin, end, 0, parts); });
  } else {
    parallel_for(parts, cost * outer, [&](int64_t begin, int64_t end) { body(0, outer, begin, end); });
  }
}

}  // namespace inlay::kernels::cpu
