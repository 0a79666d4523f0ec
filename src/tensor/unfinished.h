// Work that has been put off, and when that is done at all.
#pragma once

#include <atomic>
#include <cstdint>

#include "tensor/ref.h"
#include "tensor/scope.h"

namespace inlay::core {

// Negative until it is first needed, when the environment is read.
extern constinit std::atomic<int64_t> threshold_of_fusion;
bool fusion_allows(int64_t numel);

// A trace gives each op its own time, and DetectAnomaly looks at each result, so both have ops run at once.
inline bool thread_may_fuse() { return thread_state.fusion && thread_state.trace == nullptr && !thread_state.anomaly; }

// Whether an op of this thread may put off a result with so many elements.
inline bool may_put_off(int64_t numel) {
  return numel >= threshold_of_fusion.load(std::memory_order_relaxed) && fusion_allows(numel);
}

// Part of an `owner`. While it is listed, synchronize() finishes it.
class Unfinished {
 public:
  explicit Unfinished(Counted& owner) : owner_(owner) {}
  Unfinished(const Unfinished&) = delete;
  Unfinished& operator=(const Unfinished&) = delete;

  // From any thread, and any number of times. Unless it throws, it takes the work off the list.
  virtual void finish() = 0;
  Counted& owner() const { return owner_; }

  // All that is listed now, oldest first.
  static void finish_all();

 protected:
  ~Unfinished() { delist(); }
  // The caller sees to it that these two do not run at once.
  void enlist();
  void delist() noexcept {
    if (is_listed_) leave_list();
  }

 private:
  void leave_list() noexcept;

  Counted& owner_;
  bool is_listed_ = false;
  Unfinished* older_ = nullptr;
  Unfinished* newer_ = nullptr;
};

}  // namespace inlay::core
