// The plans that a library has made most lately, for any thread to use.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

namespace inlay::kernels {

// It is bounded by the number of plans, and by their sizes, since a plan holds tables as long as its transform. The
// latest one always stays. One that is dropped lives on for as long as a thread is using it.
template <class Key, class Plan>
class PlanCache {
 public:
  static constexpr size_t most_plans = 64;
  static constexpr int64_t most_size = int64_t{1} << 24;

  // `make` gives a shared_ptr to a new plan, and only one thread at a time calls it.
  template <class Make>
  std::shared_ptr<Plan> find(const Key& key, int64_t size, const Make& make) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return found->plan;
    }
    entries_.push_front({key, size, make()});
    size_ += size;
    while (entries_.size() > most_plans || (entries_.size() > 1 && size_ > most_size)) {
      size_ -= entries_.back().size;
      entries_.pop_back();
    }
    return entries_.front().plan;
  }

 private:
  struct Entry {
    Key key;
    int64_t size;
    std::shared_ptr<Plan> plan;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // the latest first
  int64_t size_ = 0;
};

}  // namespace inlay::kernels
