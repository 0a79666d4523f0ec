#include "tensor/storage.h"

#include <pthread.h>

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <mutex>

#include "tensor/backends.h"
#include "tensor/proxy.h"
#include "tensor/scope.h"

namespace inlay::core {
namespace {

// A CPU storage up to this size shares one allocation with its elements.
constexpr int64_t max_trailing_bytes = 512;

void lock_readers() { ReaderLocks::all().lock(); }
void unlock_readers() { ReaderLocks::all().unlock(); }
[[maybe_unused]] const int fork_watch = pthread_atfork(lock_readers, unlock_readers, unlock_readers);

}  // namespace

constinit ReaderLocks::CacheLine ReaderLocks::lines_[count];

bool Reader::watch(Storage& storage, Interval bytes) {
  if (storage.is_exposed() && !bytes.empty()) return false;
  const Locked locked(storage.lock());
  join(storage, bytes);
  return true;
}

void Reader::unwatch() noexcept {
  const Storage* storage = storage_.load(std::memory_order_acquire);
  if (storage == nullptr) return;
  const Locked locked(storage->lock());
  leave();
}

Storage::Storage(Device device, kernels::Backend& backend, int64_t bytes) noexcept
    : device_(device), backend_(backend), serial_(latest_serial()), bytes_(bytes) {
  set_may_be_found(false);
}

Storage::~Storage() {
  if (lazy_ != nullptr) core::destroy(*lazy_);
}

Ref<Storage> Storage::allocate(Device device, int64_t bytes) {
  if (!is_host(device) || bytes > max_trailing_bytes) return allocate_apart(device, bytes);
  static kernels::Backend& cpu = backend_of({});
  if (cpu.failure_is_pending()) return allocate_apart(device, bytes);
  auto* storage = ::new (SmallBlocks::take(sizeof(Storage) + bytes)) Storage(device, cpu, bytes);
  storage->data_ = reinterpret_cast<std::byte*>(storage + 1);
  storage->origin_ = Origin::trailing;
  cpu.account(bytes);
  return Ref<Storage>::adopt(storage);
}

[[gnu::noinline]] Ref<Storage> Storage::allocate_apart(Device device, int64_t bytes) {
  Ref<Storage> storage = reserve(device, bytes);
  if (is_meta(device) || bytes == 0) return storage;
  if (bytes >= large_bytes) free_what_lazy_values_keep();
  storage->take_memory();
  return storage;
}

Ref<Storage> Storage::reserve(Device device, int64_t bytes) {
  kernels::Backend& backend = backend_of(device);
  return Ref<Storage>::adopt(new Storage(device, backend, bytes));
}

void Storage::take_memory() try {
  data_ = backend_.allocate(bytes_);
  origin_ = Origin::allocator;
} catch (const OutOfMemoryError& error) {
  fail<OutOfMemoryError>("{}", error.what());
}

void Storage::set_proxy(Proxy proxy) { proxy_ = std::make_unique<Proxy>(std::move(proxy)); }

void Storage::fail_for_proxy() const {
  const Level& level = *proxy_->level;
  if (!level.is_open)
    fail("the tensor escaped from a {} that has ended; return it from the function, to use it afterwards",
         level.name());
  fail<NeedsElements>(
      "this cannot be done to a tensor within {0}; return the tensor and do it after {0}, or give it to a "
      "CustomFunction "
      "as an input",
      level.name());
}

Ref<Storage> Storage::borrow(Device device, std::byte* data, int64_t bytes, bool is_read_only) {
  Ref<Storage> storage = reserve(device, bytes);
  storage->data_ = data;
  storage->is_read_only_ = is_read_only;
  storage->expose();
  return storage;
}

void Storage::fail_read_only() { fail("the tensor's memory was lent read-only; write to a clone()"); }

void Storage::destroy() noexcept {
  assert(first_reader_ == nullptr && "a reader keeps its storage alive");
  const int64_t trailing = origin_ == Origin::trailing ? bytes_ : 0;
  if (trailing > 0) backend_.account(-trailing);
  if (origin_ == Origin::allocator) backend_.free(data_, bytes_);
  if (exposure_ && exposure_->deleter) exposure_->deleter();
  this->~Storage();
  SmallBlocks::give(this, sizeof(Storage) + trailing);
}

void Storage::prepare_write(Interval bytes) {
  if (!has_readers()) return;
  Copies copies;
  ReaderLocks own = lock();
  std::unique_lock held(own);
  if (!bytes.meets(watched_)) return;
  // This thread may be evicting already, if a destructor of the user's is what writes.
  while (evictor_ != nullptr && evictor_ != &thread_state) {
    held.unlock();
    sched_yield();
    held.lock();
  }
  const ThreadState* outer = evictor_.exchange(&thread_state);
  try {
    while (Reader* reader = first_reader_) evict(*reader, held, copies);
  } catch (...) {
    evictor_ = outer;
    throw;
  }
  evictor_ = outer;
}

// Lets go of the lock meanwhile. A reader whose eviction throws goes on watching.
void Storage::evict(Reader& reader, std::unique_lock<ReaderLocks>& held, Copies& copies) {
  const bool is_alive = reader.owner_.try_retain();
  auto owner = Ref<Counted>::adopt(is_alive ? &reader.owner_ : nullptr);
  reader.leave();
  if (!is_alive) return;
  held.unlock();
  try {
    reader.evict(copies);
  } catch (...) {
    const Locked again(lock());
    reader.link(*this);
    throw;
  }
  owner = {};
  held.lock();
}

void Storage::expose() {
  complete();
  prepare_write({0, bytes_});
  const Locked locked(lock());
  if (!exposure_) exposure_ = std::make_unique<Exposure>();
  exposures_.fetch_add(1, std::memory_order_acq_rel);
}

}  // namespace inlay::core
