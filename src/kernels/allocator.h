// A device's memory, and the account of it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "inlay/error.h"

namespace inlay::kernels {

class Allocator {
 public:
  explicit Allocator(std::string device_name) : device_name_(std::move(device_name)) {}
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  virtual ~Allocator() = default;

  // At least one byte, aligned to 64. A failure is retried with the cache emptied, then thrown.
  std::byte* allocate(int64_t bytes) {
    void* block = refuses() ? nullptr : reserve(bytes);
    if (block == nullptr) {
      empty_cache();
      block = refuses() ? nullptr : reserve(bytes);
    }
    if (block == nullptr) {
      throw OutOfMemoryError("out of memory on " + device_name_ + ": wanted " + std::to_string(bytes) +
                             " bytes, with " + std::to_string(current_) + " in use");
    }
    account(bytes);
    total_.fetch_add(bytes, std::memory_order_relaxed);
    return static_cast<std::byte*>(block);
  }
  void free(std::byte* block, int64_t bytes) noexcept {
    release(block, bytes);
    account(-bytes);
  }
  // Counts memory that was obtained some other way.
  void account(int64_t bytes) noexcept {
    const int64_t now = current_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    int64_t peak = peak_.load(std::memory_order_relaxed);
    while (now > peak && !peak_.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
    }
  }

  virtual void empty_cache() {}
  virtual int64_t cached_bytes() { return 0; }
  int64_t current_bytes() const { return current_; }
  int64_t peak_bytes() const { return peak_; }
  void reset_peak() { peak_ = current_bytes(); }

  // For tests: all that allocate has ever given.
  int64_t total_bytes() const { return total_; }
  // For tests: lets `granted` more attempts through, then refuses the next `refused`.
  void inject_failure(int64_t granted, int64_t refused) {
    granted_ = granted;
    refused_ = refused;
  }
  bool failure_is_pending() const { return refused_.load(std::memory_order_relaxed) > 0; }

 protected:
  virtual void* reserve(int64_t bytes) = 0;  // null if there is no room
  virtual void release(void* block, int64_t bytes) noexcept = 0;

 private:
  bool refuses() {
    if (!failure_is_pending()) return false;
    if (granted_.fetch_sub(1) > 0) return false;
    return refused_.fetch_sub(1) > 0;
  }

  std::string device_name_;
  std::atomic<int64_t> current_ = 0;
  std::atomic<int64_t> peak_ = 0;
  std::atomic<int64_t> total_ = 0;
  std::atomic<int64_t> granted_ = 0;
  std::atomic<int64_t> refused_ = 0;
};

// Memory that a kernel needs for the length of a call. A kernel takes all of it before it writes anything.
template <class T>
class Scratch {
 public:
  Scratch(Allocator& allocator, int64_t count)
      : allocator_(allocator),
        bytes_(count * static_cast<int64_t>(sizeof(T))),
        block_(count > 0 ? allocator.allocate(bytes_) : nullptr) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (block_ != nullptr) allocator_.free(block_, bytes_);
  }

  T* data() const { return reinterpret_cast<T*>(block_); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  Allocator& allocator_;
  int64_t bytes_;
  std::byte* block_;
};

}  // namespace inlay::kernels
