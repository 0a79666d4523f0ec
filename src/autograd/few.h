// An array whose size is set once, and which is nearly always small enough to need no allocation.
#pragma once

#include <cassert>
#include <cstddef>
#include <memory>

namespace inlay::core {

template <class T>
class Few {
 public:
  explicit Few(size_t size = 0) { resize(size); }

  void resize(size_t size) {
    assert(size_ == 0);
    if (size > inline_size) many_ = std::make_unique<T[]>(size);
    size_ = size;
  }

  size_t size() const { return size_; }
  T* begin() { return many_ ? many_.get() : few_; }
  T* end() { return begin() + size_; }
  T& operator[](size_t i) { return begin()[i]; }
  const T* begin() const { return many_ ? many_.get() : few_; }
  const T* end() const { return begin() + size_; }
  const T& operator[](size_t i) const { return begin()[i]; }

 private:
  static constexpr size_t inline_size = 2;

  T few_[inline_size];
  size_t size_ = 0;
  std::unique_ptr<T[]> many_;
};

}  // namespace inlay::core
