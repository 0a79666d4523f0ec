// libpng reports an error by calling a function that must not return. Ours throws, which unwinds libpng's frames as its
// own longjmp would.
#include <bit>

#include "inlay/creation.h"
#include "io/codecs.h"
#include "kernels/shared_library.h"

namespace inlay::io {
namespace {

struct Libpng {
  static constexpr const char* package = "libpng 1.6";
  static constexpr const char* version = "1.6.0";  // it compares the first two numbers
  using Report = void(void* png, const char* message);
  using Create = void*(const char* version, void* context, Report* error, Report* warning);
  using Transfer = void(void* png, char* bytes, size_t count);
  using Flush = void(void* png);

  kernels::SharedLibrary library{"png16", 16};
#define INLAY_PNG_FUNCTION(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.find<__VA_ARGS__>("png_" #name)  // NOLINT
  INLAY_PNG_FUNCTION(create_read_struct, Create);
  INLAY_PNG_FUNCTION(create_write_struct, Create);
  INLAY_PNG_FUNCTION(create_info_struct, void*(void* png));
  INLAY_PNG_FUNCTION(destroy_read_struct, void(void** png, void** info, void** end_info));
  INLAY_PNG_FUNCTION(destroy_write_struct, void(void** png, void** info));
  INLAY_PNG_FUNCTION(set_read_fn, void(void* png, void* context, Transfer* read));
  INLAY_PNG_FUNCTION(set_write_fn, void(void* png, void* context, Transfer* write, Flush* flush));
  INLAY_PNG_FUNCTION(get_io_ptr, void*(void* png));
  INLAY_PNG_FUNCTION(set_user_limits, void(void* png, uint32_t width, uint32_t height));
  INLAY_PNG_FUNCTION(set_keep_unknown_chunks, void(void* png, int keep, const char* names, int count));
  INLAY_PNG_FUNCTION(set_expand, void(void* png));
  INLAY_PNG_FUNCTION(set_swap, void(void* png));
  INLAY_PNG_FUNCTION(set_interlace_handling, int(void* png));
  INLAY_PNG_FUNCTION(read_info, void(void* png, void* info));
  INLAY_PNG_FUNCTION(read_update_info, void(void* png, void* info));
  INLAY_PNG_FUNCTION(read_row, void(void* png, char* row, char* display_row));
  INLAY_PNG_FUNCTION(read_end, void(void* png, void* info));
  INLAY_PNG_FUNCTION(get_image_width, uint32_t(void* png, void* info));
  INLAY_PNG_FUNCTION(get_image_height, uint32_t(void* png, void* info));
  INLAY_PNG_FUNCTION(get_bit_depth, uint8_t(void* png, void* info));
  INLAY_PNG_FUNCTION(get_channels, uint8_t(void* png, void* info));
  INLAY_PNG_FUNCTION(set_IHDR, void(void* png, void* info, uint32_t width, uint32_t height, int depth, int color_type,
                                    int interlace, int compression, int filter));
  INLAY_PNG_FUNCTION(write_info, void(void* png, void* info));
  INLAY_PNG_FUNCTION(write_row, void(void* png, const char* row));
  INLAY_PNG_FUNCTION(write_end, void(void* png, void* info));
#undef INLAY_PNG_FUNCTION
};

// What libpng holds for one file.
struct PngState {
  explicit PngState(bool reads) : is_reading(reads) {
    const auto broken = [](void* /*png*/, const char* message) { refuse("the PNG is broken: {}", message); };
    const auto unwritten = [](void* /*png*/, const char* message) { refuse("libpng failed: {}", message); };
    const auto ignored = [](void* /*png*/, const char* /*message*/) {};
    png = reads ? lib.create_read_struct(Libpng::version, nullptr, broken, ignored)
                : lib.create_write_struct(Libpng::version, nullptr, unwritten, ignored);
    if (png == nullptr) refuse("libpng could not start");
    info = lib.create_info_struct(png);
    lib.set_user_limits(png, INT32_MAX, INT32_MAX);  // ours is on their product
  }
  PngState(const PngState&) = delete;
  PngState& operator=(const PngState&) = delete;
  ~PngState() {
    if (is_reading) {
      lib.destroy_read_struct(&png, &info, nullptr);
    } else {
      lib.destroy_write_struct(&png, &info);
    }
  }

  // The format has the high byte first.
  void use_native_byte_order() const {
    if (std::endian::native == std::endian::little) lib.set_swap(png);
  }

  const Libpng& lib = codec<Libpng>();
  bool is_reading;
  void* png = nullptr;
  void* info = nullptr;
};

struct PngCursor {
  const Source& file;
  int64_t offset = 0;
};

void read_png_bytes(void* png, char* bytes, size_t size) {
  auto& cursor = *static_cast<PngCursor*>(codec<Libpng>().get_io_ptr(png));
  const auto count = static_cast<int64_t>(size);
  if (count > cursor.file.size - cursor.offset) refuse("the PNG is cut short, after {} bytes", cursor.file.size);
  cursor.file.read(cursor.offset, count, bytes);
  cursor.offset += count;
}

void write_png_bytes(void* png, char* bytes, size_t size) {  // NOLINT(readability-non-const-parameter)
  static_cast<std::string*>(codec<Libpng>().get_io_ptr(png))->append(bytes, size);
}

}  // namespace

Tensor read_png(const Source& file) {
  const PngState state(true);
  const Libpng& lib = state.lib;
  PngCursor cursor = {file};
  lib.set_read_fn(state.png, &cursor, read_png_bytes);
  constexpr int never = 1;
  lib.set_keep_unknown_chunks(state.png, never, nullptr, -1);  // all but the pixels' own: text can inflate without end
  lib.read_info(state.png, state.info);
  const int64_t height = lib.get_image_height(state.png, state.info);
  const int64_t width = lib.get_image_width(state.png, state.info);
  require_sane_size(height, width);
  lib.set_expand(state.png);  // a palette, grey of under 8 bits, and a transparent colour
  state.use_native_byte_order();
  const int passes = lib.set_interlace_handling(state.png);
  lib.read_update_info(state.png, state.info);

  const int64_t channels = lib.get_channels(state.png, state.info);
  Tensor pixels = empty({height, width, channels}, {lib.get_bit_depth(state.png, state.info) == 16 ? uint16 : uint8});
  const int64_t pitch = width * channels * element_size(pixels.dtype());
  pixels.with_data<void>([&](void* rows) {
    for (int64_t turn = 0; turn < passes * height; ++turn)
      lib.read_row(state.png, static_cast<char*>(rows) + turn % height * pitch, nullptr);
  });
  lib.read_end(state.png, nullptr);
  return pixels;
}

std::string png_bytes(const Tensor& pixels) {
  const PngState state(false);
  const Libpng& lib = state.lib;
  std::string bytes;
  lib.set_write_fn(state.png, &bytes, write_png_bytes, [](void* /*png*/) {});
  constexpr int color_types[] = {0, 4, 2, 6};  // by the number of channels
  const auto sample_bytes = static_cast<int>(element_size(pixels.dtype()));
  lib.set_IHDR(state.png, state.info, pixels.size(1), pixels.size(0), 8 * sample_bytes, color_types[pixels.size(2) - 1],
               0, 0, 0);
  lib.write_info(state.png, state.info);
  state.use_native_byte_order();
  const auto* rows = static_cast<const char*>(pixels.data<const void>());
  const int64_t pitch = pixels.size(1) * pixels.size(2) * sample_bytes;
  for (int64_t row = 0; row < pixels.size(0); ++row) lib.write_row(state.png, rows + row * pitch);
  lib.write_end(state.png, nullptr);
  return bytes;
}

}  // namespace inlay::io
