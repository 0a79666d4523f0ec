// Tensors and other values as text.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

#include "inlay/gradcheck.h"
#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

/// How a tensor is written. The names are NumPy's.
struct PrintOptions {
  int precision = 4;         ///< the most digits after the point
  int64_t threshold = 1000;  ///< a tensor with more elements than this is summarised
  int64_t edgeitems = 3;     ///< what a summary shows at each end of an axis
  int64_t linewidth = 80;
};

/// The elements as NumPy lays them out, then the dtype, device and grad node where they are not the default.
std::string to_string(const Tensor& tensor, const PrintOptions& options = {}, Caller = {});
/// "[2, 3]".
std::string to_string(const Shape& shape);
/// "float32".
std::string to_string(DType dtype);
/// "cuda:0".
std::string to_string(Device device);
/// "gradcheck passed", or why it failed.
std::string to_string(const GradcheckResult& result);

/// Each writes what to_string gives. A tensor takes the stream's precision, if that has been changed.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, DType dtype);
std::ostream& operator<<(std::ostream& out, Device device);
std::ostream& operator<<(std::ostream& out, const GradcheckResult& result);

namespace detail {

std::string number_text(const Scalar& number, bool single_precision);
std::string streamed_text(void (*write)(std::ostream&, const void*), const void* value);
void print_line(const std::string* items, size_t count);

template <class T>
concept Streamable = requires(std::ostream& out, const T& value) {
  out << value;
};
template <class T>
concept Range = requires(const T& value) {
  value.begin() != value.end();
};
template <class T>
concept Pair = requires(const T& value) {
  value.first;
  value.second;
};
// A vector of integers is streamable only in that it converts to a Shape, which it may be too long for.
template <class T>
concept List = Range<T> &&(!Streamable<T> || std::convertible_to<T, Shape>);

template <class T>
std::string text_of(const T& value) {
  if constexpr (std::is_same_v<T, char>) {
    return {value};
  } else if constexpr (Number<T>) {
    return number_text(value, dtype_of<T>() == float32 || dtype_of<T>() == complex64);
  } else if constexpr (std::convertible_to<const T&, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return to_string(value);
  } else if constexpr (std::is_same_v<T, ValuesAndIndices>) {
    return to_string(value.values).append("\n").append(to_string(value.indices));
  } else if constexpr (List<T>) {
    std::string text = "[";
    const char* separator = "";
    for (const auto& item : value) {
      text.append(separator).append(text_of(item));
      separator = ", ";
    }
    return text += ']';
  } else if constexpr (Pair<T> && !Streamable<T>) {
    return std::string("(").append(text_of(value.first)).append(", ").append(text_of(value.second)).append(")");
  } else {
    static_assert(Streamable<T>, "print cannot show this type: give it an operator<<, and include <ostream>");
    return streamed_text([](std::ostream& out, const void* item) { out << *static_cast<const T*>(item); }, &value);
  }
}

}  // namespace detail

/// Python's print, for tensors, numbers, strings, containers and anything else that has an operator<<.
template <class... T>
void print(const T&... values) {
  const std::string items[] = {detail::text_of(values)..., {}};
  detail::print_line(items, sizeof...(T));
}

}  // namespace inlay
#pragma GCC visibility pop
