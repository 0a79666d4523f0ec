// The CPU's threads.
#pragma once

#include <algorithm>
#include <cstdint>

namespace inlay::kernels::cpu {

// 1 in a forked child, which has none of its parent's threads.
int thread_count();
void set_thread_count(int count);

// Below this many bytes of memory traffic, waking a second thread costs more than it saves.
inline constexpr int64_t bytes_per_thread = int64_t{1} << 17;

using Task = void (*)(const void* context, int part);

// Calls task(context, part) for each part from 0 to parts - 1, each on a thread of its own where one can be had.
// Parts must not wait for each other. See Note [Shares].
void run_parts(int parts, Task task, const void* context) noexcept;

// How many threads parallel_for shares this work among.
inline int threads_for(int64_t count, int64_t cost, int64_t align = 1) {
  const double worthwhile = static_cast<double>(count) * static_cast<double>(cost) / bytes_per_thread;
  if (worthwhile < 2) return 1;
  const int64_t blocks = (count + align - 1) / align;
  const int64_t possible = std::min<int64_t>(blocks, thread_count());
  return static_cast<int>(std::min(worthwhile, static_cast<double>(possible)));
}

// Splits [0, count) into at most one range per thread, each a multiple of `align` long (but for the last), and calls
// body(begin, end) on each. `cost` is the bytes that one item moves, or their equivalent in time. The split depends on
// the thread count, so results must not. The body must not throw.
template <class Body>
void parallel_for(int64_t count, int64_t cost, const Body& body, int64_t align = 1) {
  if (count <= 0) return;
  const int parts = threads_for(count, cost, align);
  if (parts < 2) {
    body(int64_t{0}, count);
    return;
  }

  const int64_t blocks = (count + align - 1) / align;
  const auto start_of = [&](int part) {
    const int64_t block = blocks / parts * part + blocks % parts * part / parts;  // blocks * part / parts
    return std::min(count, block * align);
  };
  const auto task = [&](int part) { body(start_of(part), start_of(part + 1)); };
  const auto call_task = [](const void* context, int part) { (*static_cast<decltype(&task)>(context))(part); };
  run_parts(parts, call_task, &task);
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
