// Short lists of integers: shapes, strides and axes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "inlay/dtype.h"

#pragma GCC visibility push(default)
namespace inlay {

/// The most axes that a tensor can have.
inline constexpr int max_rank = 16;

namespace detail {

// Any integer as an int64_t. An unsigned one that is too large stays large instead of turning negative.
struct AnyInteger {
  template <std::integral T>
  constexpr AnyInteger(T n)
      : value(std::is_unsigned_v<T> && static_cast<int64_t>(n) < 0 ? INT64_MAX : static_cast<int64_t>(n)) {}
  template <NamedInteger T>
  constexpr AnyInteger(T n) : value(n) {}
  int64_t value;
};

// Not a bool, which is an option in the wrong place.
template <class T>
concept AxisNumber = Integer<T> || NamedInteger<T>;

}  // namespace detail

/// Up to max_rank integers. Braces take any mix of integer types: {v.size(), 2}.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<detail::AnyInteger> sizes) {
    for (const detail::AnyInteger size : sizes) push_back(size.value);
  }
  template <std::same_as<int64_t> T>
  Shape(std::initializer_list<T> sizes) : Shape(sizes.begin(), sizes.end()) {}
  template <std::integral T>
  Shape(const std::vector<T>& sizes) : Shape(sizes.data(), sizes.data() + sizes.size()) {}
  template <std::integral T>
  explicit Shape(const T* first, const T* last) {
    for (; first != last; ++first) push_back(detail::AnyInteger(*first).value);
  }
  Shape(const Shape& other) : size_(other.size_) {
    __builtin_memcpy(inline_, other.data_, sizeof inline_);
    if (size_ > inline_capacity) assign_long(other);
  }
  Shape& operator=(const Shape& other) {
    if (this == &other) return *this;
    if (other.size_ > inline_capacity) return assign_long(other);
    __builtin_memcpy(data_, other.data_, sizeof inline_);
    size_ = other.size_;
    return *this;
  }
  ~Shape() {
    if (data_ != inline_) delete[] data_;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  /// Counts from the end if negative, as in Python; throws if out of range.
  int64_t operator[](int64_t i) const { return data_[place(i)]; }
  int64_t& operator[](int64_t i) { return data_[place(i)]; }
  const int64_t* begin() const { return data_; }
  const int64_t* end() const { return data_ + size_; }
  int64_t back() const { return (*this)[-1]; }
  /// Appends a number; throws beyond max_rank.
  void push_back(int64_t n) {
    if (size_ >= inline_capacity) grow();
    data_[size_++] = n;
  }
  bool operator==(const Shape& other) const {
    if (size_ != other.size_) return false;
    for (size_t i = 0; i < size_; ++i)
      if (data_[i] != other.data_[i]) return false;
    return true;
  }

 private:
  static constexpr size_t inline_capacity = 4;
  size_t place(int64_t i) const { return static_cast<size_t>(i) < size_ ? static_cast<size_t>(i) : place_from_end(i); }
  [[gnu::cold]] size_t place_from_end(int64_t i) const;
  [[gnu::cold]] void grow();
  [[gnu::cold]] Shape& assign_long(const Shape& other);

  int64_t inline_[inline_capacity] = {};
  int64_t* data_ = inline_;
  size_t size_ = 0;
};

/// One axis or several, counted from the end if negative: 1 or {0, -1}. An empty list means every axis.
struct Axes : Shape {
  Axes() = default;
  Axes(const Shape& axes) : Shape(axes) {}
  template <std::integral T>
  Axes(const std::vector<T>& axes) : Shape(axes) {}
  // Not an initializer_list. Given a class with one, g++ 12 drops the name from a misplaced option such as
  // {.correction = 0}, and takes the number for an axis.
  template <detail::AxisNumber First, detail::AxisNumber... Rest>
  Axes(First first, Rest... rest) : Shape{detail::AnyInteger(first), detail::AnyInteger(rest)...} {}
};

}  // namespace inlay
#pragma GCC visibility pop
