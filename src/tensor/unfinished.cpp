#include "tensor/unfinished.h"

#include <pthread.h>

#include <charconv>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <vector>

#include "inlay/fusion.h"
#include "tensor/scope.h"

namespace inlay {
namespace core {
namespace {

constinit std::mutex list_mutex;
constinit Unfinished* newest = nullptr;

void lock_list() { list_mutex.lock(); }
void unlock_list() { list_mutex.unlock(); }
[[maybe_unused]] const int fork_watch = pthread_atfork(lock_list, unlock_list, unlock_list);

int64_t threshold_from_environment() {
  // Below this, the passes that fusion saves are within the cache, and take no longer than its bookkeeping.
  constexpr int64_t usual = 1 << 18;  // smaller tensors stay in the cache, where fusing gains less than it costs
  const char* setting = std::getenv("INLAY_FUSION_THRESHOLD");
  const std::string_view text = setting != nullptr ? setting : "";
  if (text.empty()) return usual;
  if (text == "off") return INT64_MAX;
  int64_t elements = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), elements);
  if (error != std::errc() || end != text.end() || elements < 0)
    fail(R"(INLAY_FUSION_THRESHOLD must be a number of elements or "off", not "{}")", text);
  return elements;
}

int64_t known_threshold() {
  int64_t unknown = -1;
  if (threshold_of_fusion == unknown)
    threshold_of_fusion.compare_exchange_strong(unknown, threshold_from_environment());
  return threshold_of_fusion;
}

}  // namespace

constinit std::atomic<int64_t> threshold_of_fusion = -1;

bool fusion_allows(int64_t numel) {
  // A result that is likely to be too large for memory should say so at its own line.
  constexpr int64_t most = int64_t{1} << 35;
  return numel >= known_threshold() && numel > 0 && numel < most && thread_may_fuse();
}

void Unfinished::enlist() {
  const std::lock_guard lock(list_mutex);
  older_ = std::exchange(newest, this);
  if (older_ != nullptr) older_->newer_ = this;
  is_listed_ = true;
}

void Unfinished::leave_list() noexcept {
  const std::lock_guard lock(list_mutex);
  if (older_ != nullptr) older_->newer_ = newer_;
  if (newer_ != nullptr) {
    newer_->older_ = older_;
  } else {
    newest = older_;
  }
  is_listed_ = false;
}

void Unfinished::finish_all() {
  struct Held {
    Unfinished* work;
    Ref<Counted> owner = {};
  };
  std::vector<Held> all;  // it outlives the lock, since letting go of an owner may take it off the list
  {
    const std::lock_guard lock(list_mutex);
    for (Unfinished* work = newest; work != nullptr; work = work->older_) {
      Held& held = all.emplace_back(Held{work});
      if (work->owner_.try_retain()) held.owner = Ref<Counted>::adopt(&work->owner_);
    }
  }
  for (; !all.empty(); all.pop_back()) {
    if (all.back().owner) all.back().work->finish();
  }
}

}  // namespace core

int64_t fusion_threshold(Caller caller) {
  const core::Scope scope("fusion_threshold", caller, core::untraced);
  return core::known_threshold();
}

void set_fusion_threshold(int64_t elements, Caller caller) {
  const core::Scope scope("set_fusion_threshold", caller, core::untraced);
  if (elements < 0) core::fail("the number of elements cannot be negative, but is {}", elements);
  core::threshold_of_fusion = elements;
}

}  // namespace inlay
