#include "kernels/cpu/threads/workers.h"

#include <omp.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <exception>
#include <thread>
#include <vector>

namespace inlay::kernels::cpu {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// About the most that lies between two statements of a loop, and what waking a thread takes.
constexpr std::chrono::microseconds spinning_time(100);

// Where one thread waits for another.
class Waiter {
 public:
  template <class Condition>
  void wait_until(const Condition& holds, bool may_spin = true) {
    const auto end = std::chrono::steady_clock::now() + spinning_time;
    while (may_spin && std::chrono::steady_clock::now() < end) {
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

// Linux may leave a thread on the core of the one that made or woke it for many milliseconds, while another is idle.
void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0) sched_setaffinity(0, sizeof(allowed), &allowed);
}

class alignas(128) Worker {
 public:
  // If the system has no thread to give, the caller takes every share back.
  void start(int part) try {
    std::thread([this, part] { serve(part); }).detach();
  } catch (const std::exception&) {
    return;
  }

  void offer(Task task, const void* context, int callers_core) {
    callers_core_.store(callers_core, std::memory_order_relaxed);
    task_ = task;
    context_ = context;
    state_.store(State::offered, std::memory_order_release);
    ++offers_;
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
    unsigned offers_seen = 0;
    while (true) {
      const bool is_in_the_way = sched_getcpu() == callers_core_.load(std::memory_order_relaxed);
      worker_.wait_until([&] { return offers_ != offers_seen; }, !is_in_the_way);
      offers_seen = offers_;
      leave_core(callers_core_.load(std::memory_order_relaxed));
      if (!claim(State::running)) continue;
      task_(context_, part);
      state_ = State::idle;
      caller_.wake();
    }
  }

  std::atomic<State> state_ = State::idle;
  std::atomic<unsigned> offers_ = 0;  // a worker that sees them taken back stays awake, since more will come
  std::atomic<int> callers_core_ = -1;
  Task task_ = nullptr;
  const void* context_ = nullptr;
  Waiter worker_;
  Waiter caller_;
};

// For the parts from 1. They last as long as the process.
std::deque<Worker>& workers() {
  static auto* const all = new std::deque<Worker>;
  return *all;
}

}  // namespace

int worker_count() { return static_cast<int>(workers().size()); }

void run_on_workers(int parts, Task task, const void* context) {
  std::deque<Worker>& all = workers();
  for (int part = worker_count() + 1; part < parts; ++part) all.emplace_back().start(part);

  const int core = sched_getcpu();
  for (int part = 1; part < parts; ++part) all[part - 1].offer(task, context, core);
  task(context, 0);
  for (int part = parts - 1; part >= 1; --part) {
    if (all[part - 1].take_back()) task(context, part);
  }
  for (int part = 1; part < parts; ++part) all[part - 1].wait_until_idle();
}

}  // namespace inlay::kernels::cpu
