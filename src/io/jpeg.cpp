// By the interface of TurboJPEG 2, which later versions keep.
#include <memory>

#include "inlay/array.h"
#include "io/codecs.h"
#include "kernels/shared_library.h"

namespace inlay::io {
namespace {

struct TurboJpeg {
  static constexpr const char* package = "TurboJPEG, of libjpeg-turbo";
  using Bytes = unsigned long;
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  // Its numbers for layouts of pixels, for what a file holds, and for flags.
  static constexpr int as_rgb = 0, as_grey = 6, as_cmyk = 11;
  static constexpr int holds_grey = 2, holds_cmyk = 3, holds_ycck = 4;
  static constexpr int full_colour = 0, no_colour = 3;
  static constexpr int no_reallocation = 1024, accurate = 4096, stop_on_warning = 8192, limit_scans = 32768;

  Handle owned(void* handle) const {
    if (handle == nullptr) refuse("TurboJPEG could not start");
    return {handle, destroy};
  }

  kernels::SharedLibrary library{"turbojpeg", 0};
#define INLAY_JPEG_FUNCTION(name, symbol, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.find<__VA_ARGS__>(symbol)  // NOLINT
  INLAY_JPEG_FUNCTION(new_reader, "tjInitDecompress", void*());
  INLAY_JPEG_FUNCTION(new_writer, "tjInitCompress", void*());
  INLAY_JPEG_FUNCTION(destroy, "tjDestroy", int(void* handle));
  INLAY_JPEG_FUNCTION(error_text, "tjGetErrorStr2", const char*(void* handle));
  INLAY_JPEG_FUNCTION(most_bytes, "tjBufSize", Bytes(int width, int height, int sampling));
  INLAY_JPEG_FUNCTION(read_header, "tjDecompressHeader3",
                      int(void* handle, const char* jpeg, Bytes size, int* width, int* height, int* sampling,
                          int* contents));
  INLAY_JPEG_FUNCTION(read, "tjDecompress2",
                      int(void* handle, const char* jpeg, Bytes size, void* pixels, int width, int pitch, int height,
                          int layout, int flags));
  INLAY_JPEG_FUNCTION(write, "tjCompress2",
                      int(void* handle, const void* pixels, int width, int pitch, int height, int layout, char** jpeg,
                          Bytes* size, int sampling, int quality, int flags));
#undef INLAY_JPEG_FUNCTION
};

// A file holds the complements of its inks.
Tensor rgb_of_inks(const Tensor& inks) {
  const Tensor wide = inks.to(int32);
  return (wide.narrow(2, 0, 3) * wide.narrow(2, 3, 1) + 127).floor_divide(255).to(uint8);
}

}  // namespace

Tensor read_jpeg(const Source& file) {
  const auto& lib = codec<TurboJpeg>();
  if (file.size > 4 * most_pixels)
    refuse("a JPEG of {} bytes is too large; the limit is {}", file.size, 4 * most_pixels);
  const std::string bytes = file.text(0, file.size);
  const TurboJpeg::Handle handle = lib.owned(lib.new_reader());
  const auto check = [&](int status) {
    if (status != 0) refuse("the JPEG is broken: {}", lib.error_text(handle.get()));
  };
  int width = 0;
  int height = 0;
  int sampling = 0;
  int contents = 0;
  const int status = lib.read_header(handle.get(), bytes.data(), bytes.size(), &width, &height, &sampling, &contents);
  require_sane_size(height, width);
  check(status);
  if (width < 1 || height < 1) refuse("the JPEG is broken: it has no image");

  const bool is_grey = contents == TurboJpeg::holds_grey;
  const bool has_inks = contents == TurboJpeg::holds_cmyk || contents == TurboJpeg::holds_ycck;
  const int colour_channels = has_inks ? 4 : 3;
  const int colour_layout = has_inks ? TurboJpeg::as_cmyk : TurboJpeg::as_rgb;
  const Tensor pixels = empty({height, width, is_grey ? 1 : colour_channels}, {uint8});
  pixels.with_data<void>([&](void* rows) {
    // A file that is cut short or corrupt gives only a warning, and grey for what it lacks.
    check(lib.read(handle.get(), bytes.data(), bytes.size(), rows, width, 0, height,
                   is_grey ? TurboJpeg::as_grey : colour_layout,
                   TurboJpeg::accurate | TurboJpeg::stop_on_warning | TurboJpeg::limit_scans));
  });
  return has_inks ? rgb_of_inks(pixels) : pixels;
}

std::string jpeg_bytes(const Tensor& pixels, int quality) {
  constexpr int longest_side = 65500;
  const auto height = static_cast<int>(pixels.size(0));
  const auto width = static_cast<int>(pixels.size(1));
  if (std::max(height, width) > longest_side)
    refuse("a JPEG has at most {} pixels a side, not {}; save a PNG", longest_side, std::max(height, width));
  const auto& lib = codec<TurboJpeg>();
  const TurboJpeg::Handle handle = lib.owned(lib.new_writer());
  const bool is_grey = pixels.size(2) == 1;
  const int sampling = is_grey ? TurboJpeg::no_colour : TurboJpeg::full_colour;
  TurboJpeg::Bytes size = lib.most_bytes(width, height, sampling);
  const auto room = std::make_unique_for_overwrite<char[]>(size);
  char* start = room.get();
  const int status = lib.write(handle.get(), pixels.data<const void>(), width, 0, height,
                               is_grey ? TurboJpeg::as_grey : TurboJpeg::as_rgb, &start, &size, sampling, quality,
                               TurboJpeg::no_reallocation | TurboJpeg::accurate);
  if (status != 0) refuse("TurboJPEG failed: {}", lib.error_text(handle.get()));
  return {start, size};
}

}  // namespace inlay::io
