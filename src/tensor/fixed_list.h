// A list of bounded length that needs no allocation. Room that is not in use costs nothing to make or to destroy.
#pragma once

#include <cassert>
#include <cstddef>
#include <memory>
#include <utility>

namespace inlay::core {

template <class T, size_t Capacity>
class FixedList {
 public:
  FixedList() {}  // NOLINT(modernize-use-equals-default): the union would delete it
  FixedList(const FixedList&) = delete;
  FixedList& operator=(const FixedList&) = delete;
  ~FixedList() { std::destroy_n(items_, size_); }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    assert(!is_full());
    T* made = ::new (items_ + size_) T{std::forward<Arguments>(arguments)...};
    ++size_;
    return *made;
  }
  void pop_back() { std::destroy_at(items_ + --size_); }
  void clear() { std::destroy_n(items_, std::exchange(size_, 0)); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool is_full() const { return size_ == Capacity; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  T& operator[](size_t i) { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  const T& operator[](size_t i) const { return items_[i]; }
  const T& back() const { return items_[size_ - 1]; }

 private:
  size_t size_ = 0;
  union {
    T items_[Capacity];
  };
};

}  // namespace inlay::core
