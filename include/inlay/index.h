// What goes between the brackets.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "inlay/tensor.h"

// Under C++20 t[i, j] would be the comma operator, and silently mean t[j].
#if !defined(__cpp_multidimensional_subscript) && !defined(__CUDACC__)
#ifdef __clang__
#pragma clang diagnostic error "-Wdeprecated-comma-subscript"
#else
#pragma GCC diagnostic error "-Wcomma-subscript"
#endif
#endif

#pragma GCC visibility push(default)
namespace inlay {

/// As an index, a new axis of size 1; as a slice's bound, the default.
inline constexpr struct NoneType {
} None;
/// As many whole axes as the other indices leave.
inline constexpr struct EllipsisType {
} Ellipsis;

/// An integer or None.
struct Bound {
  constexpr Bound(NoneType = None) {}
  template <std::integral T>
  constexpr Bound(T n) : value(detail::AnyInteger(n).value) {}

  std::optional<int64_t> value;
};

/// Python's slice(start, stop, step). Slice(2) is "2:", as in libtorch.
struct Slice {
  constexpr explicit Slice(Bound from = None, Bound to = None, Bound by = None) : start(from), stop(to), step(by) {}

  Bound start, stop, step;
};

/// One item between Python's commas.
class Index {
 public:
  template <detail::Integer T>
  Index(T position) : kind_(Kind::integer), slice_(position) {}
  /// A bool is a 0-d mask, not the integer 1.
  template <std::same_as<bool> B>
  Index(B mask) : kind_(Kind::boolean), slice_(mask) {}
  Index(NoneType) : kind_(Kind::new_axis) {}
  Index(EllipsisType) : kind_(Kind::ellipsis) {}
  Index(const Slice& slice) : kind_(Kind::slice), slice_(slice) {}
  /// A mask, or integers of any width.
  Index(Tensor tensor) : kind_(Kind::tensor), tensor_(std::move(tensor)) {}
  /// t[{{0, 2}}] is Python's t[[0, 2]]; bools make a mask.
  Index(std::initializer_list<Literal> list, Caller = {});
  template <std::integral T>
  Index(std::initializer_list<T> list, Caller caller = {}) : Index(std::vector<T>(list), caller) {}
  template <std::integral T>
  Index(const std::vector<T>& list, Caller caller = {})
      : Index(from_vector(std::vector<Scalar>(list.begin(), list.end()), detail::dtype_of<T>(), caller)) {}
  /// One slice or integer as Python writes it, or "..." or "None".
  template <std::same_as<char> T>
  Index(const T* text, Caller caller = {}) : Index(std::string_view(text), caller) {}
  Index(const std::string& text, Caller caller = {}) : Index(std::string_view(text), caller) {}
  explicit Index(std::string_view text, Caller = {});

 private:
  friend core::Handle;
  enum class Kind : uint8_t { integer, boolean, new_axis, ellipsis, slice, tensor };

  static Tensor from_vector(const std::vector<Scalar>& list, DType dtype, Caller caller);

  Kind kind_;
  Slice slice_;  // an integer or a bool is its start
  Tensor tensor_;
};

namespace detail {
template <class T>
concept IndexLike = std::convertible_to<const T&, Index>;
}

/// Everything between the brackets, and the line that they are on.
class Key {
 public:
  template <detail::IndexLike T>
  Key(const T& index, Caller caller = {}, detail::Frame frame = {})
      : one_(make(index, caller)), caller_(caller), frame_(frame) {}
  template <std::same_as<Tensor> T>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it takes only a Tensor
  Key(T&& index, Caller caller = {}, detail::Frame frame = {})
      : one_(std::forward<T>(index)), caller_(caller), frame_(frame) {}
  Key(std::initializer_list<Index> indices, Caller caller = {}, detail::Frame frame = {})
      : many_(indices), caller_(caller), frame_(frame) {}
  Key(std::vector<Index> indices, Caller caller = {}, detail::Frame frame = {})
      : many_(std::move(indices)), caller_(caller), frame_(frame) {}

  const Index* begin() const { return one_ ? &*one_ : many_.data(); }
  const Index* end() const { return begin() + (one_ ? 1 : many_.size()); }
  Caller caller() const { return caller_; }

 private:
  friend core::Handle;

  template <class T>
  static Index make(const T& index, [[maybe_unused]] Caller caller) {
    if constexpr (std::is_constructible_v<Index, const T&, Caller>) {
      return Index(index, caller);
    } else {
      return index;
    }
  }

  std::optional<Index> one_;
  std::vector<Index> many_;
  Caller caller_;
  detail::Frame frame_;
};

#ifdef __cpp_multidimensional_subscript
// A variadic operator cannot end in a Caller, so its first index carries one.
struct detail::FirstIndex {
  template <detail::IndexLike T>
  FirstIndex(const T& item, Caller at = {}, Frame in = {}) : index(item), caller(at), frame(in) {}
  FirstIndex(std::initializer_list<Literal> list, Caller at = {}, Frame in = {})
      : index(list, at), caller(at), frame(in) {}

  Index index;
  Caller caller;
  Frame frame;
};

template <class... Rest>
Tensor Tensor::operator[](const detail::FirstIndex& first, const Index& second, const Rest&... rest) const& {
  return (*this)[Key({first.index, second, Index(rest)...}, first.caller, first.frame)];
}
template <class... Rest>
Tensor Tensor::operator[](const detail::FirstIndex& first, const Index& second, const Rest&... rest) && {
  return std::move(*this)[Key({first.index, second, Index(rest)...}, first.caller, first.frame)];
}
#endif

}  // namespace inlay
#pragma GCC visibility pop
