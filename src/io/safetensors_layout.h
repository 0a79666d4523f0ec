// The header of a safetensors file: an 8-byte length, then a JSON object that says where each tensor lies.
#pragma once

#include <map>

#include "io/source.h"

namespace inlay::io {

// Room for about 100,000 tensors, and small enough that no header can make the JSON parser take 1 GiB.
inline constexpr int64_t max_safetensors_header_bytes = 16 << 20;

struct SafetensorsLayout {
  std::map<std::string, Block> blocks;
  std::map<std::string, std::string> metadata;
  // The code of each entry whose dtype inlay lacks. Its block is its raw bytes.
  std::map<std::string, std::string> unknown_dtypes = {};
};

// The blocks of the result cover the rest of the file exactly once.
SafetensorsLayout read_safetensors_layout(const Source& file);
void require_known_dtypes(const SafetensorsLayout& layout);
// Gives each block its offset from the end of the header, and lists their names in that order.
std::vector<std::string> arrange(SafetensorsLayout& layout);
// All that comes before the elements. Here the blocks' offsets count from the end of the header.
std::string safetensors_header_bytes(const SafetensorsLayout& layout);

}  // namespace inlay::io
