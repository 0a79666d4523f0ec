// The types in which ops take their arguments. A program passes tensors, numbers and words, and does not name these.
#pragma once

#include <concepts>
#include <string_view>
#include <utility>

#include "inlay/error.h"
#include "inlay/shape.h"

namespace inlay::core {
struct Handle;
}

#pragma GCC visibility push(default)
namespace inlay {

class Operand;
class Tensor;

/// A tensor. The op learns whether it is a temporary, and a program's own function of a `const Tensor&` matches better.
class TensorRef {
 public:
  /// An undefined tensor, for one that may be left out.
  TensorRef();
  TensorRef(const Tensor& tensor) : tensor_(&tensor) {}
  TensorRef(Tensor&& temporary) : tensor_(&temporary), temporary_(&temporary) {}
  /// What converts to a tensor. The room for that lasts until the end of the caller's statement.
  template <class T, class Room = Tensor>
  requires(!std::derived_from<T, Room> && std::convertible_to<const T&, Room>)
      TensorRef(const T& other, std::type_identity_t<Room>&& room = {})
      : TensorRef(std::move(room = other)) {}

  const Tensor& get() const { return *tensor_; }

 private:
  friend core::Handle;

  const Tensor* tensor_;
  Tensor* temporary_ = nullptr;
};

namespace detail {

template <class Given, class T>
concept MeantAs = (!Number<Given> && std::is_class_v<Given> && std::convertible_to<Given, T>) ||
                  (std::same_as<T, bool> ? std::same_as<Given, bool> : AxisNumber<Given>) ||
                  (std::floating_point<T> && std::floating_point<Given>);

// The overloads that take options by name are templates of this, so that braces which fit both mean the positional one.
struct ByName;

// For a default argument whose type is not complete yet.
template <class T>
const T& defaults() {
  static const T all_default = {};
  return all_default;
}

}  // namespace detail

/// A bool, an integer or a double. Unlike one, it is never made of {}, or of a number that was meant for another place:
/// x.sort(true) does not compile.
template <class T>
class Arg {
 public:
  template <detail::MeantAs<T> Given>
  constexpr Arg(Given value) : value_(static_cast<T>(value)) {}
  constexpr operator T() const { return value_; }

 private:
  T value_;
};

/// One axis, counted from the end if negative.
using Axis = Arg<int64_t>;

/// "none" or "tanh".
struct Approximate : std::string_view {
  template <std::convertible_to<std::string_view> T>
  constexpr Approximate(const T& word) : std::string_view(word) {}
  static const Approximate none, tanh;
};
inline constexpr Approximate Approximate::none = "none", Approximate::tanh = "tanh";

/// How the losses of a batch are combined: "none", "mean" or "sum".
struct LossReduction : std::string_view {
  template <std::convertible_to<std::string_view> T>
  constexpr LossReduction(const T& word) : std::string_view(word) {}
  static const LossReduction none, mean, sum;
};
inline constexpr LossReduction LossReduction::none = "none", LossReduction::mean = "mean", LossReduction::sum = "sum";

namespace nn {

/// One number for each side, or one for them all.
using Sides = Axes;

/// Sides, or "valid" for none, or "same" for as much as keeps the size at a stride of 1.
struct Padding {
  Padding(const Sides& each = 0) : sides(each) {}
  template <detail::AxisNumber First, detail::AxisNumber... Rest>
  Padding(First first, Rest... rest) : sides(first, rest...) {}
  Padding(std::string_view word, Caller = {});
  Padding(const char* word, Caller caller = {}) : Padding(std::string_view(word), caller) {}

  Sides sides;
  bool is_same = false;
};

}  // namespace nn
}  // namespace inlay
#pragma GCC visibility pop
