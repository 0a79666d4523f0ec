#include "kernels/cpu/threads/neighbours.h"

#include <omp.h>
#include <sys/stat.h>

#include <chrono>

#include "kernels/cpu/memory.h"
#include "kernels/cpu/threads/workers.h"
#include "kernels/sanitizers.h"

namespace inlay::kernels::cpu {
namespace {

using namespace std::chrono_literals;

std::chrono::steady_clock::time_point next_look;
bool has_neighbours = false;

// OpenMP does not say whether it has threads, so any others are taken for them. It ends the process if it must start
// one and cannot.
bool look_for_neighbours() {
  struct stat tasks = {};
  if (under_thread_sanitizer || stat("/proc/self/task", &tasks) != 0) return false;  // it cannot see OpenMP's barriers
  const int64_t others = static_cast<int64_t>(tasks.st_nlink) - 2 - 1 - worker_count();
  constexpr int64_t room_for_a_thread = int64_t{128} << 20;
  return others >= omp_get_max_threads() - 1 && has_room_for(omp_get_max_threads() * room_for_a_thread);
}

}  // namespace

bool run_on_neighbours(int parts, Task task, const void* context) {
  if (parts > omp_get_max_threads() || omp_in_parallel() != 0) return false;
  const auto start = std::chrono::steady_clock::now();
  if (!has_neighbours && start >= next_look) {
    has_neighbours = look_for_neighbours();
    next_look = start + 2ms;
  }
  if (!has_neighbours) return false;

  std::chrono::nanoseconds own_work(0);
  // Always the program's whole number of threads: libgomp ends those that are left out, and must start them again.
#pragma omp parallel for schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    const auto before = part == 0 ? std::chrono::steady_clock::now() : start;
    task(context, part);
    if (part == 0) own_work = std::chrono::steady_clock::now() - before;
  }

  // Trying again after 30 times as long keeps such waits to a few hundredths of the time.
  const auto end = std::chrono::steady_clock::now();
  const auto wait = end - start - 2 * own_work;
  if (wait > 1ms) {
    has_neighbours = false;
    next_look = end + 30 * wait;
  }
  return true;
}

}  // namespace inlay::kernels::cpu
