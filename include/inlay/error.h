// What inlay throws, and how it learns the line to blame.
#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace inlay {

/// The base of everything that inlay throws.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};
/// An index out of range, or a subscript that does not fit its tensor or its values.
struct IndexError : Error {
  using Error::Error;
};
/// A dtype that the op does not take, or two that do not go together.
struct DTypeError : Error {
  using Error::Error;
};
/// An allocation that failed even after the caches were emptied.
struct OutOfMemoryError : Error {
  using Error::Error;
};
/// A file that is missing, broken or cannot be written.
struct FileError : Error {
  using Error::Error;
};

/// The file and line of a call. It is the last parameter of an op and fills itself in: never pass one.
struct Caller {
  struct Here {};
  constexpr Caller(Here = {}, const char* file_name = __builtin_FILE(), int line_number = __builtin_LINE())
      : file(file_name), line(line_number) {}

  const char* file;
  int line;
};

namespace detail {

// One call of one of the user's functions. It fills itself in, as a Caller does.
struct Frame {
  constexpr Frame(const char* function_name = __builtin_FUNCTION(), const void* on_stack = __builtin_frame_address(0))
      : function(function_name), address(on_stack) {}
  bool operator==(const Frame&) const = default;

  const char* function;  // which tells one that has been inlined from its caller
  const void* address;
};

}  // namespace detail
}  // namespace inlay
#pragma GCC visibility pop
