// A block of memory, and the one door through which it is written.
//
// Note [One door for writes]. Values saved for backward and subscript reads that were put off both need a storage's
// present contents, so they register with it as readers. Every write first calls prepare_write. If the write falls
// within the one interval that bounds all readers, each is evicted: it takes what it needs and stops watching. A
// reader is evicted at most once, so h[i] = f(h[i - 1]) costs one row a step. Memory that other code can reach
// directly cannot be watched, so its readers take what they need at once. A thread may evict the readers of another
// that works on a different part of the storage, so every writer waits for an eviction that is under way.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "inlay/device.h"
#include "kernels/backend.h"
#include "tensor/layout.h"
#include "tensor/ref.h"

namespace inlay::core {

class Storage;
struct ThreadState;

// For a few pointer updates, which take less time than a mutex does.
class SpinLock {
 public:
  void lock() noexcept {
    while (held_.exchange(true, std::memory_order_acquire)) sched_yield();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

// The copies made during one eviction, by window, so that readers of the same window share one.
using Copies = std::map<std::vector<int64_t>, Ref<Storage>>;

// Part of an `owner` that keeps the watched storage alive, and that calls unwatch before it lets go.
class Reader {
 public:
  explicit Reader(Counted& owner) : owner_(owner) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // False if the storage cannot be watched.
  [[nodiscard]] bool watch(Storage& storage, Interval bytes);
  void unwatch() noexcept {
    if (Storage* storage = storage_.load(std::memory_order_acquire)) leave(storage);
  }

 protected:
  ~Reader() = default;
  virtual void evict(Copies& copies) = 0;

 private:
  friend Storage;
  void link(Storage& storage);
  void unlink();
  void leave(const Storage* storage) noexcept;

  Counted& owner_;
  // Changed under the storage's lock. Clearing `storage_` is the last that an eviction does to a dying reader.
  std::atomic<Storage*> storage_ = nullptr;
  Reader *previous_ = nullptr, *next_ = nullptr;
};

class Storage final : public Counted {
 public:
  static Ref<Storage> allocate(Device device, int64_t bytes);
  static Ref<Storage> borrow(Device device, std::byte* data, int64_t bytes);
  // For borrowed memory: what to call when it is no longer needed.
  void set_deleter(const std::function<void()>& deleter) {
    deleter_ = std::make_unique<std::function<void()>>(deleter);
  }

  std::byte* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  kernels::Backend& backend() const { return backend_; }

  // A reader that is being evicted has left the list, but still counts.
  bool has_readers() const {
    return first_reader_.load(std::memory_order_acquire) != nullptr ||
           evictor_.load(std::memory_order_acquire) != nullptr;
  }
  // If it throws, nothing has been lost, and the write must not happen.
  void prepare_write(Interval bytes);
  // From now on other code may write at any time.
  void expose();
  bool is_exposed() const { return exposed_.load(std::memory_order_relaxed); }

 private:
  friend Reader;
  enum class Origin : uint8_t { nowhere, trailing, allocator };

  Storage(Device device, kernels::Backend& backend, int64_t bytes) noexcept
      : device_(device), backend_(backend), bytes_(bytes) {}
  ~Storage() override = default;
  static Ref<Storage> allocate_apart(Device device, int64_t bytes);
  void destroy() noexcept override;
  void evict_first(std::unique_lock<SpinLock>& lock, Copies& copies);

  Device device_;
  Origin origin_ = Origin::nowhere;
  std::atomic<bool> exposed_ = false;
  kernels::Backend& backend_;
  alignas(16) std::byte* data_ = nullptr;
  int64_t bytes_;
  std::unique_ptr<std::function<void()>> deleter_;
  std::atomic<Reader*> first_reader_ = nullptr;
  std::atomic<const ThreadState*> evictor_ = nullptr;
  Interval watched_;
};

}  // namespace inlay::core
