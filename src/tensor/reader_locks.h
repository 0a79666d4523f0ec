// The locks that guard the readers of storages. The storages that one thread makes share a lock, so an op nearly always
// takes just one for all of its operands, and threads that work on their own tensors do not meet. They are held only
// while pointers change, and no reference is let go under one.
#pragma once

#include <bit>
#include <cstdint>

#include "tensor/spin_lock.h"

namespace inlay::core {

// Some of them. Every thread takes them in one order.
class ReaderLocks {
 public:
  ReaderLocks() = default;
  // Threads count from 1.
  static ReaderLocks of_thread(uint64_t number) { return ReaderLocks(1U << ((number - 1) % count)); }
  // That of the first thread, which also guards the list of lazy values.
  static ReaderLocks of_list() { return ReaderLocks(1); }
  static ReaderLocks all() { return ReaderLocks((1U << count) - 1); }

  void add(ReaderLocks more) { set_ |= more.set_; }
  // For a thread that holds the list's already.
  ReaderLocks after_list() const { return ReaderLocks(set_ & ~1U); }

  void lock() const noexcept {
    for (uint32_t left = set_; left != 0; left &= left - 1) lines_[std::countr_zero(left)].lock.lock();
  }
  void unlock() const noexcept {
    for (uint32_t left = set_; left != 0; left &= left - 1) lines_[std::countr_zero(left)].lock.unlock();
  }

 private:
  static constexpr int count = 16;
  struct alignas(64) CacheLine {
    SpinLock lock;
  };

  explicit ReaderLocks(uint32_t set) : set_(set) {}

  static constinit CacheLine lines_[count];
  uint32_t set_ = 0;
};

// Holds them while it lives.
class Locked {
 public:
  explicit Locked(ReaderLocks locks) : locks_(locks) { locks_.lock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { locks_.unlock(); }

 private:
  const ReaderLocks locks_;
};

}  // namespace inlay::core
