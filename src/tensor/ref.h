// Intrusive reference counting.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <utility>

#include "tensor/small_blocks.h"

namespace inlay::core {

class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  void retain() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    const bool is_only_way_in = !may_be_found_.load(std::memory_order_acquire) && !is_shared();
    if (is_only_way_in || count_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }
  // For a holder of a bare pointer: fails if the object is already on its way out.
  bool try_retain() noexcept {
    int32_t count = count_.load(std::memory_order_relaxed);
    while (count != 0) {
      if (count_.compare_exchange_weak(count, count + 1, std::memory_order_acq_rel)) return true;
    }
    return false;
  }
  int32_t holders() const noexcept { return count_.load(std::memory_order_acquire); }
  bool is_shared() const noexcept { return holders() > 1; }

  // NOLINTNEXTLINE(misc-new-delete-overloads): its match is the sized form
  static void* operator new(size_t bytes) { return SmallBlocks::take(bytes); }
  static void operator delete(void* block, size_t bytes) { SmallBlocks::give(block, bytes); }

 protected:
  virtual ~Counted() = default;
  virtual void destroy() noexcept { delete this; }
  // False promises that try_retain will not be called, so that the last holder can let go with no atomic step. The
  // promise can be taken back only while the object has one holder.
  void set_may_be_found(bool may) noexcept { may_be_found_.store(may, std::memory_order_release); }

 private:
  std::atomic<int32_t> count_ = 1;
  std::atomic<bool> may_be_found_ = true;
};

// T need be complete only where it is looked at, so a layer can hold references to objects of the layer above.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(T* shared) : object_(shared) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <std::derived_from<T> Derived>
  Ref(Ref<Derived>&& other) noexcept : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  // Takes over a reference that has already been counted, or gives this one up.
  static Ref adopt(T* counted) {
    Ref ref;
    ref.object_ = counted;
    return ref;
  }
  T* leak() { return static_cast<T*>(std::exchange(object_, nullptr)); }

  T* get() const { return static_cast<T*>(object_); }
  // For a reference that one thread may replace while others read it. The object that is replaced must outlive them.
  T* load() const { return static_cast<T*>(__atomic_load_n(&object_, __ATOMIC_ACQUIRE)); }
  void publish(Ref other) noexcept {
    const Ref replaced = adopt(get());
    __atomic_store_n(&object_, other.leak(), __ATOMIC_RELEASE);
  }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  Counted* object_ = nullptr;
};

template <class T, class... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

}  // namespace inlay::core
