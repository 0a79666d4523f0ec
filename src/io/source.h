// What the two header parsers share. They see bytes and no tensors, so that they can be fuzzed alone.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "inlay/dtype.h"
#include "inlay/error.h"

namespace inlay::io {

// Throws the cause alone; with_file adds the op, the path and the line.
template <class... T>
[[noreturn]] void refuse(fmt::format_string<T...> format, T&&... values) {
  throw FileError(fmt::format(format, std::forward<T>(values)...));
}

// Text from a file, made short and printable for a message.
std::string excerpt(std::string_view text);

// The contents of a file.
struct Source {
  int64_t size = 0;
  std::function<void(int64_t offset, int64_t count, void* to)> read;

  // Up to `count` bytes: fewer if the file ends first.
  std::string text(int64_t offset, int64_t count) const;
  // A little-endian unsigned integer.
  uint64_t number(int64_t offset, int64_t width) const;
  // The header that the file says it has, unless that is longer than the limit or the file.
  std::string header(int64_t offset, uint64_t length, int64_t limit) const;
  // Whether it starts with a length below 4 GiB, and then what may start a JSON object.
  bool looks_like_safetensors() const;
  // Refuses the file as not being `format`, and says what it is instead if that is a usual mistake.
  [[noreturn]] void refuse_format(std::string_view format) const;
};

// Where a tensor's elements lie in a file, in row-major order.
struct Block {
  DType dtype = bool_;
  std::vector<int64_t> shape;
  int64_t offset = 0;

  // Refuses a shape with too many axes or more bytes than int64_t counts.
  int64_t bytes() const;
};

}  // namespace inlay::io
