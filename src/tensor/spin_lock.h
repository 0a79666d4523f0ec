// A lock for a few pointer updates, which take less time than a mutex does.
#pragma once

#include <sched.h>

#include <atomic>

namespace inlay::core {

class SpinLock {
 public:
  void lock() noexcept {
    while (!try_lock()) wait();
  }
  bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  // The holder is nearly always done sooner than a system call would be, unless it has lost its core.
  [[gnu::cold, gnu::noinline]] void wait() const noexcept {
    constexpr int patience = 2000;
    for (int looks = 0; held_.load(std::memory_order_relaxed); ++looks) {
      if (looks < patience) continue;
      sched_yield();
      return;
    }
  }

  std::atomic<bool> held_ = false;
};

}  // namespace inlay::core
