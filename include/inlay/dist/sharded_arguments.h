// What the ops of a Sharded take as arguments. Programs do not name these types.
#pragma once

#include "inlay/dist/sharded.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace detail {

// A sharded tensor, a plain one or a number, as an argument.
class ShardedOperand {
 public:
  ShardedOperand(const dist::Sharded& tensor, Caller caller = {}) : sharded_(tensor), caller_(caller) {}
  ShardedOperand(dist::Sharded&& tensor, Caller caller = {})
      : sharded_(std::move(tensor.state_), tensor.role_), caller_(caller) {}
  ShardedOperand(Tensor tensor, Caller caller = {}) : plain_(Operand(std::move(tensor), caller)), caller_(caller) {}
  ShardedOperand(const Scalar& number, Caller caller = {}) : plain_(Operand(number, caller)), caller_(caller) {}
  template <Number T>
  ShardedOperand(T number, Caller caller = {}) : ShardedOperand(Scalar(number), caller) {}

  Caller caller() const { return caller_; }

 private:
  friend dist::Access;

  dist::Sharded sharded_;
  std::optional<Operand> plain_;
  Caller caller_;
};

// The right side of t[key] = value. C++ makes it before it evaluates the left side, whose mask then reads nothing.
class ShardedValue : public ShardedOperand {
 public:
  template <class T>
  requires std::is_constructible_v<ShardedOperand, T, Caller> ShardedValue(T&& value, Caller caller = {})
      : ShardedOperand(std::forward<T>(value), caller) {
    count_assignments(1);
  }
  ShardedValue(const ShardedValue&) = delete;
  ShardedValue(ShardedValue&&) = delete;
  ShardedValue& operator=(const ShardedValue&) = delete;
  ~ShardedValue() { count_assignments(-1); }

 private:
  static void count_assignments(int change) noexcept;
};

// Everything between the brackets, and the line that they are on.
class ShardedKey {
 public:
  struct Item {
    template <IndexLike T>
    Item(const T& item) : index(Index(item)) {}
    Item(dist::Sharded sharded) : mask(std::move(sharded)) {}

    std::optional<Index> index;
    dist::Sharded mask;
  };

  template <IndexLike T>
  ShardedKey(const T& index, Caller caller = {}) : items_{Item(index)}, caller_(caller) {}
  ShardedKey(dist::Sharded mask, Caller caller = {}) : caller_(caller) { items_.emplace_back(std::move(mask)); }
  ShardedKey(std::initializer_list<Item> items, Caller caller = {}) : items_(items), caller_(caller) {}
  ShardedKey(const std::vector<Index>& indices, Caller caller = {})
      : items_(indices.begin(), indices.end()), caller_(caller) {}

  Caller caller() const { return caller_; }

 private:
  friend dist::Access;

  std::vector<Item> items_;
  Caller caller_;
};

#ifdef __cpp_multidimensional_subscript
// A variadic operator cannot end in a Caller, so its first index carries one.
struct FirstShardedIndex {
  template <std::convertible_to<ShardedKey::Item> T>
  FirstShardedIndex(const T& first, Caller at = {}) : item(first), caller(at) {}

  ShardedKey::Item item;
  Caller caller;
};
#endif

}  // namespace detail

#ifdef __cpp_multidimensional_subscript
template <class Second, class... Rest>
dist::Sharded dist::Sharded::operator[](const detail::FirstShardedIndex& first, const Second& second,
                                        const Rest&... rest) const& {
  return (*this)[detail::ShardedKey({first.item, second, rest...}, first.caller)];
}
template <class Second, class... Rest>
dist::Sharded dist::Sharded::operator[](const detail::FirstShardedIndex& first, const Second& second,
                                        const Rest&... rest) && {
  return std::move(*this)[detail::ShardedKey({first.item, second, rest...}, first.caller)];
}
#endif

}  // namespace inlay
#pragma GCC visibility pop
