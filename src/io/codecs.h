// PNG and JPEG, through libpng and TurboJPEG. Each is loaded at its first image. The build needs neither, so their few
// functions are declared where they are used.
#pragma once

#include "inlay/tensor.h"
#include "io/source.h"

namespace inlay::io {

// A small file can claim any size, so one with more is refused before any memory is taken.
inline constexpr int64_t most_pixels = int64_t{1} << 28;
inline void require_sane_size(int64_t height, int64_t width) {
  if (static_cast<double>(height) * static_cast<double>(width) > most_pixels)
    refuse("an image {} wide and {} high is too large; the limit is {} pixels", width, height, most_pixels);
}

// A library's table of functions, or a refusal that names the package.
template <class Library>
const Library& codec() try {
  static const Library library;
  return library;
} catch (const Error& error) {
  refuse("{}; install {}", error.what(), Library::package);
}

// Pixels are row-major [height, width, channels] on the CPU, and not empty. A JPEG has 1 or 3 channels of uint8, and a
// PNG 1 to 4 of uint8 or uint16.
Tensor read_png(const Source& file);
Tensor read_jpeg(const Source& file);
std::string png_bytes(const Tensor& pixels);
std::string jpeg_bytes(const Tensor& pixels, int quality);

}  // namespace inlay::io
