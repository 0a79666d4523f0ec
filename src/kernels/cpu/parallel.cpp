// Note [Shares]. The caller offers one share to each worker, always the same one, so that the data stays in that core's
// cache from op to op. When it has done its own, it takes back every share that has not been started. So it never waits
// for a worker that is asleep or has lost its core, as it would at a barrier of OpenMP's.
#include "kernels/cpu/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <exception>
#include <thread>
#include <vector>

namespace inlay::kernels::cpu {
namespace {

using Task = void (*)(const void* context, int part);

std::atomic<int> chosen_count = 0;
std::atomic<bool> forked = false;

[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Where one thread waits for another. It spins for about as long as lies between two statements, then lets any other
// thread have its core, and soon sleeps.
class Waiter {
 public:
  template <class Condition>
  void wait_until(const Condition& holds) {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    for (auto waited = 0ns; waited < 300us; waited = std::chrono::steady_clock::now() - start) {
      if (waited > 20us) sched_yield();
      for (int turn = 0; turn < 32; ++turn) {
        if (holds()) return;
        relax();
      }
    }
    for (is_asleep_ = 1; !holds(); is_asleep_ = 1) is_asleep_.wait(1);
    is_asleep_ = 0;
  }
  // After the condition has been made true.
  void wake() {
    if (is_asleep_ != 0 && is_asleep_.exchange(0) != 0) is_asleep_.notify_one();
  }

 private:
  std::atomic<int> is_asleep_ = 0;
};

// With OMP_PROC_BIND, OpenMP has bound the main thread to one place, which a new thread would inherit.
void move_to_own_place(int part) {
  const int places = omp_get_num_places();
  if (places == 0) return;
  std::vector<int> cores(omp_get_place_num_procs(part % places));
  omp_get_place_proc_ids(part % places, cores.data());
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(0, sizeof(set), &set);
}

class alignas(128) Worker {
 public:
  // If the system has no thread to give, the caller takes every share back.
  void start(int part) try {
    std::thread([this, part] { serve(part); }).detach();
  } catch (const std::exception&) {
    return;
  }

  void offer(Task task, const void* context) {
    task_ = task;
    context_ = context;
    state_ = State::offered;
    worker_.wake();
  }
  bool take_back() { return claim(State::idle); }
  void wait_until_idle() {
    if (state_ != State::idle) caller_.wait_until([this] { return state_ == State::idle; });
  }

 private:
  enum class State { idle, offered, running };

  bool claim(State next) {
    State expected = State::offered;
    return state_ == expected && state_.compare_exchange_strong(expected, next);
  }

  [[noreturn]] void serve(int part) {
    move_to_own_place(part);
    while (true) {
      worker_.wait_until([this] { return state_ == State::offered; });
      if (!claim(State::running)) continue;
      task_(context_, part);
      state_ = State::idle;
      caller_.wake();
    }
  }

  std::atomic<State> state_ = State::idle;
  Task task_ = nullptr;
  const void* context_ = nullptr;
  Waiter worker_;
  Waiter caller_;
};

// It serves one caller at a time, and lasts as long as the process.
struct Pool {
  static Pool& get() {
    static auto* const pool = new Pool;
    return *pool;
  }

  std::atomic<bool> is_busy = false;
  std::deque<Worker> workers;  // for the parts from 1
};

}  // namespace

int thread_count() {
  static const int default_count = omp_get_max_threads();
  if (forked.load(std::memory_order_relaxed)) return 1;
  const int chosen = chosen_count.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : default_count;
}

void set_thread_count(int count) { chosen_count = count; }

void run_parts(int parts, Task task, const void* context) noexcept {
  Pool& pool = Pool::get();
  if (pool.is_busy.exchange(true, std::memory_order_acquire)) {
    for (int part = 0; part < parts; ++part) task(context, part);
    return;
  }
  for (int part = static_cast<int>(pool.workers.size()) + 1; part < parts; ++part)
    pool.workers.emplace_back().start(part);

  for (int part = 1; part < parts; ++part) pool.workers[part - 1].offer(task, context);
  task(context, 0);
  for (int part = parts - 1; part >= 1; --part) {
    if (pool.workers[part - 1].take_back()) task(context, part);
  }
  for (int part = 1; part < parts; ++part) pool.workers[part - 1].wait_until_idle();
  pool.is_busy.store(false, std::memory_order_release);
}

}  // namespace inlay::kernels::cpu
