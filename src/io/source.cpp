#include "io/source.h"

#include <algorithm>
#include <bit>

#include "inlay/shape.h"

namespace inlay::io {

static_assert(std::endian::native == std::endian::little, "the file formats are read and written as little-endian");

std::string excerpt(std::string_view text) {
  constexpr size_t most = 120;
  return fmt::format("{:?}{}", text.substr(0, most), text.size() > most ? "..." : "");
}

std::string Source::text(int64_t offset, int64_t count) const {
  std::string bytes(std::clamp<int64_t>(size - offset, 0, count), '\0');
  if (!bytes.empty()) read(offset, std::ssize(bytes), bytes.data());
  return bytes;
}

uint64_t Source::number(int64_t offset, int64_t width) const {
  if (offset + width > size) refuse("the file is truncated: it ends after {} bytes, inside its header", size);
  uint64_t value = 0;
  read(offset, width, &value);
  return value;
}

std::string Source::header(int64_t offset, uint64_t length, int64_t limit) const {
  if (length > static_cast<uint64_t>(limit)) refuse("the header has {} bytes, and the limit is {}", length, limit);
  const auto count = static_cast<int64_t>(length);
  if (offset + count > size)
    refuse("the file is truncated: its header needs {} bytes, but it has {}", offset + count, size);
  return text(offset, count);
}

bool Source::looks_like_safetensors() const {
  const bool starts_an_object = text(8, 1).find_first_of("{ \t\r\n") == 0;
  return starts_an_object && number(4, 4) == 0;
}

void Source::refuse_format(std::string_view format) const {
  static constexpr std::pair<std::string_view, std::string_view> signatures[] = {
      {"version https://git-lfs", "a Git LFS pointer; fetch the data with `git lfs pull`"},
      {"PK\3\4",
       "a zip archive, as .npz and torch.save files are; read an .npz with load_npz, and convert a checkpoint to "
       "safetensors"},
      {"PK\5\6", "an empty zip archive, such as an .npz with no arrays"},
      {"\x93NUMPY", "a .npy file; use load_npy"},
      {"\x1f\x8b", "compressed with gzip; gunzip it first"},
      {"\x89HDF", "an HDF5 file"},
      {"GGUF", "a GGUF file"},
      {"<", "HTML or XML, as a failed download often is"}};
  const std::string start = text(0, 32);
  if (start.empty()) refuse("the file is empty");
  // Before the signatures, since the first bytes of a safetensors file are a length, and may look like any of them.
  if (looks_like_safetensors()) refuse("not {}: it is a safetensors file; use load_safetensors", format);
  for (const auto& [signature, what] : signatures)
    if (start.starts_with(signature)) refuse("not {}: it is {}", format, what);
  const bool is_pickle = start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
  if (is_pickle) refuse("not {}: it is a Python pickle; save the data with numpy.save or safetensors", format);
  refuse("not {}: it starts with {}", format, excerpt(start.substr(0, 16)));
}

int64_t Block::bytes() const {
  if (shape.size() > max_rank) refuse("the shape has {} axes, and the limit is {}", shape.size(), max_rank);
  // An axis of size 0 does not excuse the others, since strides are still their products.
  int64_t total = element_size(dtype);
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(total, std::max<int64_t>(size, 1), &total))
      refuse("shape [{}] overflows a 64-bit count of bytes", fmt::join(shape, ", "));
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : total;
}

}  // namespace inlay::io
