#include "kernels/cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>

#include "kernels/cpu/threads/neighbours.h"
#include "kernels/cpu/threads/workers.h"

namespace inlay::kernels::cpu {
namespace {

std::atomic<int> chosen_count = 0;
std::atomic<bool> forked = false;
std::atomic<bool> threads_are_busy = false;

[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

int thread_count() {
  static const int default_count = omp_get_max_threads();
  if (forked.load(std::memory_order_relaxed)) return 1;
  const int chosen = chosen_count.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : default_count;
}

void set_thread_count(int count) { chosen_count = count; }

void run_parts(int parts, Task task, const void* context) noexcept {
  if (threads_are_busy.exchange(true, std::memory_order_acquire)) {
    for (int part = 0; part < parts; ++part) task(context, part);
    return;
  }
  if (!run_on_neighbours(parts, task, context)) run_on_workers(parts, task, context);
  threads_are_busy.store(false, std::memory_order_release);
}

}  // namespace inlay::kernels::cpu
