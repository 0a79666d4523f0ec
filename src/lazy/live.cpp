#include "lazy/live.h"

#include <mutex>
#include <vector>

namespace inlay::core {
namespace {

constinit Lazy* oldest = nullptr;
constinit Lazy* newest = nullptr;
constinit std::atomic<int64_t> count = 0;

}  // namespace

void LiveLazies::add(Lazy& lazy) noexcept {
  lazy.older_ = std::exchange(newest, &lazy);
  lazy.newer_ = nullptr;  // it may have been on the list before
  (lazy.older_ != nullptr ? lazy.older_->newer_ : oldest) = &lazy;
  lazy.is_listed_ = true;
  count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

void LiveLazies::remove(Lazy& lazy) noexcept {
  if (!std::exchange(lazy.is_listed_, false)) return;
  Lazy*& from_older = lazy.older_ != nullptr ? lazy.older_->newer_ : oldest;
  Lazy*& from_newer = lazy.newer_ != nullptr ? lazy.newer_->older_ : newest;
  from_older = lazy.newer_;
  from_newer = lazy.older_;
  count.store(count.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
}

// Those that have no name are completed as part of the ones that use them.
template <class Choose>
void LiveLazies::complete_chosen(const Choose& choose) {
  struct Held {
    Lazy* lazy;
    Ref<Counted> owner = {};
  };
  std::vector<Held> chosen;  // it outlives the lock, since letting go of an owner may take it off the list
  {
    const Locked locked(ReaderLocks::of_list());
    int64_t newer = count;
    for (Lazy* lazy = oldest; lazy != nullptr; lazy = lazy->newer_) {
      if (!choose(*lazy, --newer) || !lazy->is_named()) continue;
      Held& held = chosen.emplace_back(Held{lazy});
      if (lazy->owner().try_retain()) held.owner = Ref<Counted>::adopt(&lazy->owner());
    }
  }
  const Computing computing;
  for (Held& held : chosen) {
    if (held.owner) held.lazy->complete();
    held.owner = {};
  }
}

// A subscript holds its view by name for as long as it can be assigned through. No op comes between the two, so the
// thread that made one knows by now that it was a read.
void LiveLazies::end_assignments() {
  std::vector<Pick> dropped;
  const Locked locked(ReaderLocks::of_list());
  for (Lazy* lazy = oldest; lazy != nullptr; lazy = lazy->newer_) {
    if (!lazy->is_read() || lazy->maker_ != &thread_state) continue;
    const std::unique_lock its_lock(lazy->lock_, std::try_to_lock);
    if (!its_lock || !lazy->pick_.view.defined()) continue;
    const Locked the_rest(lazy->locks_.after_list());
    lazy->stop_borrowing();
    dropped.push_back(std::move(lazy->pick_));
  }
}

void LiveLazies::complete_all() {
  if (count.load(std::memory_order_relaxed) == 0) return;
  end_assignments();
  complete_chosen([](Lazy& /*lazy*/, int64_t /*newer*/) { return true; });
}

// With the list's lock held, and after it has been asked of every older one.
bool LiveLazies::keeps_orphan(Lazy& lazy) {
  lazy.keeps_orphan_ = false;
  const std::unique_lock lock(lazy.lock_, std::try_to_lock);
  if (!lock || !lazy.is_watching_) return false;
  for (const Lazy::Operand& operand : lazy.operands_) {
    if (operand.borrowed != nullptr) continue;
    const Storage& storage = *operand.array.storage;
    if (storage.holders() > storage.lazy_holders()) continue;
    const Lazy* earlier = storage.lazy();
    lazy.keeps_orphan_ |= earlier != nullptr ? earlier->keeps_orphan_ : is_large(storage);
  }
  return lazy.keeps_orphan_;
}

void LiveLazies::before_memory_grows() {
  if (thread_state.lazy_locks > 0 || count.load(std::memory_order_relaxed) == 0) return;
  end_assignments();
  complete_chosen([](Lazy& lazy, int64_t newer) { return keeps_orphan(lazy) || newer >= Lazy::most_alive; });
}

void free_what_lazy_values_keep() { LiveLazies::before_memory_grows(); }
void complete_all_lazy_values() { LiveLazies::complete_all(); }

}  // namespace inlay::core
