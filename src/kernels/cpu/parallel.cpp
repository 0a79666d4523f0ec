#include "kernels/cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <thread>
#include <vector>

#include "kernels/cpu/memory.h"
#include "kernels/sanitizers.h"

namespace inlay::kernels::cpu {
namespace {

std::atomic<int> chosen_count = 0;
std::atomic<bool> forked = false;

[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

int64_t default_stack_bytes() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  size_t bytes = 0;
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return static_cast<int64_t>(bytes);
}

// The team for this thread: all that were asked for, unless their stacks do not fit. OpenMP ends the process when it
// cannot start a thread.
int team_size() {
  static thread_local int started = 1;
  int size = thread_count();
  while (size > started && !has_room_for(2 * default_stack_bytes() * (size - started))) size = (started + size) / 2;
  started = size;
  return size;
}

}  // namespace

int thread_count() {
  static const int default_count = omp_get_max_threads();
  if (forked.load(std::memory_order_relaxed)) return 1;
  const int chosen = chosen_count.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : default_count;
}

void set_thread_count(int count) { chosen_count = count; }

void run_parts(int parts, void (*task)(const void* context, int part), const void* context) {
  if constexpr (under_thread_sanitizer) {  // it cannot see libgomp's barriers, so it would take each for a race
    std::vector<std::jthread> threads;
    threads.reserve(parts);
    for (int part = 0; part < parts; ++part) threads.emplace_back(task, context, part);
    return;
  }
  // Always the whole team: libgomp ends the threads that a smaller one leaves out, and must start them again.
#pragma omp parallel for schedule(static, 1) num_threads(team_size())
  for (int part = 0; part < parts; ++part) task(context, part);
}

}  // namespace inlay::kernels::cpu
