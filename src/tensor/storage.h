// A block of memory, and the one barrier that every write to it passes.
//
// Note [Write barrier]. Values saved for backward and lazy values both need a storage's present contents, so they
// register with it as readers. Every write first calls prepare_write. If the write falls within the one interval that
// bounds all readers, each is evicted: it takes what it needs and stops watching. A reader is evicted
// at most once, so h[i] = f(h[i - 1]) costs one row a step.
//
// A thread may evict the readers of another that works on a different part of the storage. So one thread at a time
// evicts, and other writers wait until it has evicted them all: the copies that it shares among readers stay true.
//
// A storage is exposed while other code holds a pointer through which it may write. It cannot be watched then, so its
// readers take what they need at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "inlay/device.h"
#include "kernels/backend.h"
#include "tensor/backends.h"
#include "tensor/layout.h"
#include "tensor/reader_locks.h"
#include "tensor/ref.h"

namespace inlay::core {

// src/lazy/ defines these. See Note [Lazy values].
class Lazy;
void complete(Lazy& lazy);
void destroy(Lazy& lazy) noexcept;
void complete_all_lazy_values();
void free_what_lazy_values_keep();

class Storage;
struct Proxy;
struct ThreadState;

// Says which of a storage's elements a copy holds.
using CopyKey = std::vector<int64_t>;
// The copies made during one eviction, so that readers of the same elements share one.
using Copies = std::map<CopyKey, Ref<Storage>>;

// The rest of a tensor's serial is the number of its thread.
inline constexpr int serial_bits_for_tensors = 42;

// Part of an `owner` that keeps the watched storage alive, and that calls unwatch before it lets go.
class Reader {
 public:
  explicit Reader(Counted& owner) : owner_(owner) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // False if the storage is exposed.
  [[nodiscard]] bool watch(Storage& storage, Interval bytes);
  void unwatch() noexcept;

  // The same with the storage's lock held. On an exposed storage it sees only the writes that inlay makes.
  void join(Storage& storage, Interval bytes) noexcept;
  void leave() noexcept;

 protected:
  ~Reader() = default;
  virtual void evict(Copies& copies) = 0;

 private:
  friend Storage;
  void link(Storage& storage) noexcept;

  Counted& owner_;
  // Changed under the storage's lock. Clearing `storage_` is the last that an eviction does to a dying reader.
  std::atomic<Storage*> storage_ = nullptr;
  Reader* previous_ = nullptr;
  Reader* next_ = nullptr;
};

// What only an exposed storage needs.
struct Exposure {
  // For borrowed memory: what to call when it is no longer needed.
  std::function<void()> deleter;
  // For an owner that keeps count of writes, as PyTorch does: what to call before each.
  std::function<void()> on_write;

  // The copies that have been made of its elements. See copy_of_exposed.
  std::mutex mutex;
  std::map<CopyKey, std::weak_ptr<const Ref<Storage>>> copies;
};

class Storage final : public Counted {
 public:
  // From this size, it matters when one is freed.
  static constexpr int64_t large_bytes = 64 << 10;

  static Ref<Storage> allocate(Device device, int64_t bytes);
  // It is exposed for good.
  static Ref<Storage> borrow(Device device, std::byte* data, int64_t bytes, bool is_read_only);
  // It has no memory until its first use completes the lazy value, which it then owns.
  static Ref<Storage> reserve(Device device, int64_t bytes);
  void set_lazy(Lazy& lazy) noexcept {
    lazy_ = &lazy;
    set_may_be_found(true);
    is_lazy_.store(true, std::memory_order_release);
  }

  bool is_lazy() const { return is_lazy_.load(std::memory_order_acquire); }
  // Null unless it is lazy, though another thread may complete it at any moment.
  Lazy* lazy() const { return is_lazy() ? lazy_ : nullptr; }
  void complete() const {
    if (is_lazy()) core::complete(*lazy_);
  }

  std::byte* data() const {
    complete();
    require_elements();
    return data_;
  }
  // Null unless it stands for other tensors, and has no elements of its own. See Note [Proxies].
  Proxy* proxy() const { return proxy_.get(); }
  void set_proxy(Proxy proxy);
  void require_elements() const {
    if (proxy_) [[unlikely]]
      fail_for_proxy();
  }
  // That of the latest tensor that its thread had made before it.
  uint64_t serial() const { return serial_; }
  ReaderLocks lock() const { return ReaderLocks::of_thread(serial_ >> serial_bits_for_tensors); }
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  kernels::Backend& backend() const { return backend_; }

  // Only borrowed memory can be. Its owner may still write it.
  bool is_read_only() const { return is_read_only_; }
  void require_writable() const {
    if (is_read_only_) fail_read_only();
  }

  // A reader that is being evicted has left the list, but still counts.
  bool has_readers() const {
    return first_reader_.load(std::memory_order_acquire) != nullptr ||
           evictor_.load(std::memory_order_acquire) != nullptr;
  }
  // If it throws, nothing has been lost, and the write must not happen.
  void prepare_write(Interval bytes);

  // How many of its holders are operands of lazy values. It is changed under its lock.
  int32_t lazy_holders() const { return lazy_holders_.load(std::memory_order_acquire); }
  void add_lazy_holders(int32_t count) { lazy_holders_.store(lazy_holders() + count, std::memory_order_release); }

  // From now on other code may write at any time, until end_exposure has been called as often as this.
  void expose();
  void end_exposure() noexcept { exposures_.fetch_sub(1, std::memory_order_acq_rel); }
  bool is_exposed() const { return exposures_.load(std::memory_order_acquire) > 0; }
  // Only once it has been exposed.
  Exposure& exposure() const { return *exposure_; }
  void note_write() const {
    if (is_exposed() && exposure_->on_write) exposure_->on_write();
  }

 private:
  friend Lazy;
  friend Reader;
  enum class Origin : uint8_t { nowhere, trailing, allocator };

  Storage(Device device, kernels::Backend& backend, int64_t bytes) noexcept;
  ~Storage() override;
  static Ref<Storage> allocate_apart(Device device, int64_t bytes);
  void destroy() noexcept override;
  [[noreturn]] static void fail_read_only();
  [[noreturn]] void fail_for_proxy() const;
  void take_memory();
  void evict(Reader& reader, std::unique_lock<ReaderLocks>& held, Copies& copies);

  Device device_;
  Origin origin_ = Origin::nowhere;
  bool is_read_only_ = false;
  std::atomic<bool> is_lazy_ = false;
  std::atomic<int32_t> lazy_holders_ = 0;
  kernels::Backend& backend_;
  alignas(16) std::byte* data_ = nullptr;
  std::unique_ptr<Proxy> proxy_;
  uint64_t serial_;
  int64_t bytes_;
  std::atomic<int64_t> exposures_ = 0;
  std::unique_ptr<Exposure> exposure_;
  Lazy* lazy_ = nullptr;
  std::atomic<Reader*> first_reader_ = nullptr;
  std::atomic<const ThreadState*> evictor_ = nullptr;
  Interval watched_;
};

inline void Reader::join(Storage& storage, Interval bytes) noexcept {
  assert(storage_ == nullptr && "a reader watches one storage at a time");
  const bool has_nothing_to_lose = bytes.empty() || is_meta(storage.device());
  if (has_nothing_to_lose) return;
  const Interval before = storage.has_readers() ? storage.watched_ : bytes;
  storage.watched_ = {std::min(before.begin, bytes.begin), std::max(before.end, bytes.end)};
  link(storage);
}

inline void Reader::link(Storage& storage) noexcept {
  storage_.store(&storage, std::memory_order_relaxed);
  previous_ = nullptr;
  next_ = storage.first_reader_.load(std::memory_order_relaxed);
  if (next_ != nullptr) next_->previous_ = this;
  storage.first_reader_.store(this, std::memory_order_release);
}

inline void Reader::leave() noexcept {
  Storage* storage = storage_.load(std::memory_order_relaxed);
  if (storage == nullptr) return;
  if (next_ != nullptr) next_->previous_ = previous_;
  if (previous_ != nullptr) {
    previous_->next_ = next_;
  } else {
    storage->first_reader_.store(next_, std::memory_order_release);
  }
  storage_.store(nullptr, std::memory_order_release);
}

}  // namespace inlay::core
