#include "io/safetensors_layout.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

namespace inlay::io {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";
constexpr int64_t length_width = 8;

struct Code {
  std::string_view text;
  DType dtype;
};

constexpr Code codes[] = {{"BOOL", bool_},
                          {"I8", int8},
                          {"U8", uint8},
                          {"I16", int16},
                          {"I32", int32},
                          {"I64", int64},
                          {"F16", float16},
                          {"BF16", bfloat16},
                          {"F32", float32},
                          {"F64", float64},
                          {"C64", complex64},
                          {"U16", DType::uint16},
                          {"U32", DType::uint32},
                          {"U64", DType::uint64},
                          {"F8_E4M3", DType::float8_e4m3fn},
                          {"F8_E5M2", DType::float8_e5m2}};

const Json& field(const Json& entry, const char* name) {
  if (!entry.contains(name)) refuse("\"{}\" is missing", name);
  return entry[name];
}

std::vector<int64_t> sizes(const Json& entry, const char* name) {
  const Json& list = field(entry, name);
  const auto is_size = [](const Json& item) { return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX; };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size))
    refuse("\"{}\" must list integers from 0 to 2^63 - 1", name);
  return list;
}

// The part of the file that follows the header.
struct DataRange {
  int64_t start;
  int64_t end;
};

void add_tensor(SafetensorsLayout& layout, const std::string& name, const Json& entry, DataRange data) {
  const auto* dtype_code = field(entry, "dtype").get_ptr<const std::string*>();
  if (dtype_code == nullptr) refuse("\"dtype\" must be a string");
  const std::vector<int64_t> shape = sizes(entry, "shape");
  const std::vector<int64_t> offsets = sizes(entry, "data_offsets");
  if (offsets.size() != 2) refuse("\"data_offsets\" must be two numbers, not {}", offsets.size());
  const int64_t bytes = offsets[1] - offsets[0];

  Block block;
  const auto* code = std::ranges::find(codes, *dtype_code, &Code::text);
  if (code != std::end(codes)) {
    block = {code->dtype, shape};
    if (block.bytes() != bytes)
      refuse("{} of shape [{}] needs {} bytes, but its data_offsets are [{}, {}]", dtype_name(block.dtype),
             fmt::join(block.shape, ", "), block.bytes(), offsets[0], offsets[1]);
  } else {
    if (bytes < 0) refuse("its data_offsets [{}, {}] run backwards", offsets[0], offsets[1]);
    block = {uint8, {bytes}};
    layout.unknown_dtypes[name] = *dtype_code;
  }
  if (offsets[1] > data.end - data.start)
    refuse("the file is truncated: the data ends at byte {}, but {} follow the header", offsets[1],
           data.end - data.start);
  block.offset = data.start + offsets[0];
  layout.blocks[name] = block;
}

void add_metadata(SafetensorsLayout& layout, const Json& entry) {
  for (const auto& [key, value] : entry.items()) {
    if (!value.is_string()) refuse("the value of {} must be a string", excerpt(key));
    layout.metadata[key] = value;
  }
}

void add_entry(SafetensorsLayout& layout, const std::string& name, const Json& entry, DataRange data) try {
  if (name == metadata_key && entry.is_null()) return;
  if (!entry.is_object()) refuse("it must be a JSON object");
  if (name == metadata_key) {
    add_metadata(layout, entry);
  } else {
    add_tensor(layout, name, entry, data);
  }
} catch (const FileError& error) {
  refuse("entry {}: {}", excerpt(name), error.what());
}

// Takes each entry from the parser as it ends, and has it dropped, so that the whole document is never in memory.
SafetensorsLayout parse_entries(const std::string& text, DataRange data) try {
  using Event = Json::parse_event_t;
  constexpr int entry_depth = 1;
  SafetensorsLayout layout;
  std::set<std::string> names;
  std::string name;              // of the entry that is being read
  std::set<std::string> fields;  // that it has so far

  const auto on_key = [&](int depth, const std::string& key) {
    if (depth == entry_depth) {
      name = key;
      fields.clear();
    }
    std::set<std::string>& seen = depth == entry_depth ? names : fields;
    if (!seen.insert(key).second) refuse("the header has the key {} twice", excerpt(key));
  };
  // Says whether the parser is to keep the value.
  const auto on_event = [&](int depth, Event event, const Json& value) {
    const bool too_deep = (event == Event::object_start && depth > 1) || (event == Event::array_start && depth > 2);
    if (too_deep)
      refuse("the header is nested too deeply: entry {} may hold only numbers, strings and flat lists", excerpt(name));
    if (event == Event::key) on_key(depth, value.get<std::string>());
    const bool entry_is_complete = depth == entry_depth && event != Event::key && event != Event::object_start;
    if (entry_is_complete) add_entry(layout, name, value, data);
    return !entry_is_complete;
  };
  std::ignore = Json::parse(text, on_event);
  return layout;
} catch (const Json::parse_error& error) {
  refuse("the header is not valid JSON, at its byte {}", error.byte);
} catch (const Json::out_of_range&) {
  refuse("a number in the header overflows");
}

void check_cover(const SafetensorsLayout& layout, int64_t start, int64_t end) {
  std::vector<std::tuple<int64_t, int64_t, std::string_view>> spans;
  spans.reserve(layout.blocks.size() + 1);
  for (const auto& [name, block] : layout.blocks) spans.emplace_back(block.offset, block.offset + block.bytes(), name);
  std::ranges::sort(spans);
  spans.emplace_back(end, end, "");
  int64_t covered = start;
  std::string_view previous;
  for (const auto& [first, last, name] : spans) {
    if (first < covered) refuse("entries {} and {} overlap", excerpt(previous), excerpt(name));
    if (first > covered) refuse("bytes {} to {} of the data belong to no tensor", covered - start, first - start);
    covered = last;
    previous = name;
  }
}

}  // namespace

SafetensorsLayout read_safetensors_layout(const Source& file) {
  if (!file.looks_like_safetensors()) file.refuse_format("a safetensors file");
  const std::string text = file.header(length_width, file.number(0, length_width), max_safetensors_header_bytes);
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && text[first] != '{') refuse("the header must be a JSON object");
  // On an error the JSON parser spells out each of these in 8 bytes, in several copies of its message.
  constexpr int max_breaks = 1 << 20;
  if (std::ranges::count_if(text, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }) > max_breaks)
    refuse("the header has more than {} line breaks and tabs, which is the limit", max_breaks);
  const int64_t start = length_width + std::ssize(text);
  SafetensorsLayout layout = parse_entries(text, {start, file.size});
  check_cover(layout, start, file.size);
  return layout;
}

void require_known_dtypes(const SafetensorsLayout& layout) {
  if (layout.unknown_dtypes.empty()) return;
  const auto& [name, code] = *layout.unknown_dtypes.begin();
  refuse("entry {}: inlay has no dtype for {}", excerpt(name), excerpt(code));
}

std::vector<std::string> arrange(SafetensorsLayout& layout) {
  std::vector<std::string> names;
  names.reserve(layout.blocks.size());
  for (const auto& [name, block] : layout.blocks) names.push_back(name);
  // Wide elements go first, so that every tensor is aligned although the format allows no gaps.
  std::ranges::stable_sort(names, std::greater(),
                           [&](const std::string& name) { return element_size(layout.blocks[name].dtype); });
  int64_t end = 0;
  for (const std::string& name : names) {
    Block& block = layout.blocks[name];
    block.offset = end;
    if (__builtin_add_overflow(end, block.bytes(), &end)) refuse("the tensors' sizes overflow a 64-bit count of bytes");
  }
  return names;
}

std::string safetensors_header_bytes(const SafetensorsLayout& layout) try {
  Json header = Json::object();
  if (!layout.metadata.empty()) header[metadata_key] = layout.metadata;
  for (const auto& [name, block] : layout.blocks) {
    if (name == metadata_key) refuse("the format reserves the name {}", metadata_key);
    const auto* code = std::ranges::find(codes, block.dtype, &Code::dtype);
    if (code == std::end(codes))
      refuse("entry {}: safetensors has no {}; cast with to({})", excerpt(name), dtype_name(block.dtype),
             is_integer(block.dtype) ? "int8" : "complex64");
    header[name] = {
        {"dtype", code->text}, {"shape", block.shape}, {"data_offsets", {block.offset, block.offset + block.bytes()}}};
  }
  std::string text = header.dump();
  // Spaces align the elements, for readers that map the file.
  while (text.size() % length_width != 0) text += ' ';
  const int64_t length = std::ssize(text);
  if (length > max_safetensors_header_bytes)
    refuse("the header would have {} bytes, and the limit is {}", length, max_safetensors_header_bytes);
  return text.insert(0, reinterpret_cast<const char*>(&length), length_width);
} catch (const Json::type_error&) {
  refuse("names and metadata must be valid UTF-8");
}

}  // namespace inlay::io
