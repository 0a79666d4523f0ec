// The header of a .npy file, as numpy.lib.format specifies it.
#pragma once

#include "io/source.h"

namespace inlay::io {

inline constexpr int64_t max_npy_header_bytes = 65535;

struct NpyHeader {
  Block block;  // in Fortran order, its shape is the array's reversed
  bool fortran_order = false;
  bool big_endian = false;
};

// The file is sound, but holds strings, objects or the like.
struct NoSuchDType : FileError {
  using FileError::FileError;
};

bool starts_as_npy(const Source& file);
// The block of the result lies within the file.
NpyHeader read_npy_header(const Source& file);
// All that comes before the elements of a row-major, little-endian array.
std::string npy_header_bytes(const Block& block);

}  // namespace inlay::io
