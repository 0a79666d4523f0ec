#include "io/npy_header.h"

#include <algorithm>
#include <charconv>
#include <set>

namespace inlay::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

constexpr std::pair<std::string_view, DType> descriptions[] = {
    {"b1", bool_},       {"i1", int8},          {"u1", uint8},         {"i2", int16},        {"i4", int32},
    {"i8", int64},       {"f2", float16},       {"f4", float32},       {"f8", float64},      {"c8", complex64},
    {"c16", complex128}, {"u2", DType::uint16}, {"u4", DType::uint32}, {"u8", DType::uint64}};

// NumPy's other dtypes, by how their codes start.
constexpr std::pair<std::string_view, std::string_view> lacking[] = {
    {"f", "longdouble"}, {"c", "clongdouble"}, {"O", "object (a pickle)"},
    {"U", "str"},        {"S", "bytes"},       {"V", "void (as bfloat16 is saved)"},
    {"M", "datetime64"}, {"m", "timedelta64"}};

DType dtype_of_descr(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const auto& [known, dtype] : descriptions)
    if (code == known) return dtype;
  for (const auto& [start, name] : lacking)
    if (code.starts_with(start))
      throw NoSuchDType(
          fmt::format("inlay has no dtype for NumPy's {} ({}); convert the array with astype", name, excerpt(descr)));
  refuse("the dtype {} is unknown", excerpt(descr));
}

[[noreturn]] void refuse_structured() {
  throw NoSuchDType("inlay has no structured dtypes; save each field as an array of its own");
}

// Reads the few Python literals that a header holds. None of them nests, so neither does this.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool skip(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!skip(token)) unexpected(excerpt(token));
  }
  void expect_end() {
    skip_space();
    if (!rest_.empty()) unexpected("its end");
  }

  // Calls `item` for each of the comma-separated items between two brackets.
  void items(std::string_view open, std::string_view close, const std::function<void()>& item) {
    expect(open);
    while (!skip(close)) {
      item();
      if (!skip(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string_view string() {
    const bool is_single_quoted = skip("'");
    if (!is_single_quoted && !skip("\"")) unexpected("a string");
    const size_t length = rest_.find(is_single_quoted ? '\'' : '"');
    if (length == std::string_view::npos) unexpected("a string");
    const std::string_view value = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return value;
  }

  bool boolean() {
    if (skip("True")) return true;
    if (!skip("False")) unexpected("True or False");
    return false;
  }

  int64_t size() {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) refuse("a size in the shape overflows 64 bits");
    if (error != std::errc() || value < 0) unexpected("a size");
    rest_.remove_prefix(end - rest_.data());
    skip("L");  // Python 2 wrote (2L, 3L)
    return value;
  }

 private:
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  [[noreturn]] void unexpected(std::string_view wanted) const {
    refuse("the header is broken: expected {} at {}", wanted, excerpt(rest_.substr(0, 20)));
  }

  std::string_view rest_;
};

NpyHeader parse_dictionary(std::string_view text) {
  NpyHeader header;
  Literals in(text);
  std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
  in.items("{", "}", [&] {
    const std::string_view key = in.string();
    if (missing.erase(key) == 0) refuse("the header has an unknown or repeated key {}", excerpt(key));
    in.expect(":");
    if (key == "descr") {
      if (in.skip("[")) refuse_structured();
      const std::string_view descr = in.string();
      header.block.dtype = dtype_of_descr(descr);
      header.big_endian = descr.starts_with('>');
    } else if (key == "fortran_order") {
      header.fortran_order = in.boolean();
    } else {
      in.items("(", ")", [&] { header.block.shape.push_back(in.size()); });
    }
  });
  in.expect_end();
  if (!missing.empty()) refuse("the header lacks the key {}", excerpt(*missing.begin()));
  return header;
}

}  // namespace

bool starts_as_npy(const Source& file) { return file.text(0, magic.size()) == magic; }

NpyHeader read_npy_header(const Source& file) {
  if (!starts_as_npy(file)) file.refuse_format("a .npy file");
  const uint64_t major = file.number(6, 1);
  const uint64_t minor = file.number(7, 1);
  if (major < 1 || major > 3 || minor != 0)
    refuse("version {}.{} of .npy is unknown; 1.0 to 3.0 are read", major, minor);
  const int64_t length_width = major == 1 ? 2 : 4;
  const int64_t start = 8 + length_width;
  constexpr std::string_view fields = "{'descr': [";  // many of them make a header that is over the limit
  if (file.text(start, fields.size()) == fields) refuse_structured();
  const std::string text = file.header(start, file.number(8, length_width), max_npy_header_bytes);

  NpyHeader header = parse_dictionary(text);
  Block& block = header.block;
  block.offset = start + std::ssize(text);
  if (block.bytes() > file.size - block.offset)
    refuse("the file is truncated: {} of shape [{}] needs {} bytes, but {} follow the header", dtype_name(block.dtype),
           fmt::join(block.shape, ", "), block.bytes(), file.size - block.offset);
  if (header.fortran_order) std::ranges::reverse(block.shape);
  return header;
}

std::string npy_header_bytes(const Block& block) {
  const auto* code = std::ranges::find(descriptions, block.dtype, &std::pair<std::string_view, DType>::second);
  if (code == std::end(descriptions))
    refuse(".npy has no {}; cast with to({})", dtype_name(block.dtype), is_integer(block.dtype) ? "int8" : "float32");
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 element_size(block.dtype) == 1 ? '|' : '<', code->first, fmt::join(block.shape, ", "),
                                 block.shape.size() == 1 ? "," : "");
  // Spaces and a line break bring the elements to a multiple of 64 bytes.
  constexpr size_t preamble = 10;
  constexpr size_t alignment = 64;
  while ((preamble + text.size() + 1) % alignment != 0) text += ' ';
  text += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return std::string(magic).append(version_and_length, sizeof version_and_length).append(text);
}

}  // namespace inlay::io
