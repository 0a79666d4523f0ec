// Between tensors and the pixels of an image file.
#include <cmath>

#include "inlay/creation.h"
#include "inlay/pictures.h"
#include "io/codecs.h"
#include "io/elements.h"
#include "io/file.h"
#include "ops/composing.h"

namespace inlay {

using namespace core;
using namespace io;

namespace {

// Evenly spaced colours, between which a map is linear.
Tensor anchors_of(std::string_view colormap) {
  if (colormap == "gray") return tensor({{0, 0, 0}, {255, 255, 255}}, float64);
  if (colormap == "coolwarm")
    return tensor({{59, 76, 192}, {141, 176, 254}, {221, 221, 221}, {244, 154, 123}, {180, 4, 38}}, float64);
  if (colormap != "viridis") fail(R"(the colormap must be "viridis", "gray" or "coolwarm", not "{}")", colormap);
  // clang-format off
  return tensor({{68, 1, 84}, {71, 45, 123}, {59, 82, 139}, {44, 114, 142}, {33, 145, 140}, {40, 174, 128},
                 {94, 201, 98}, {173, 220, 48}, {253, 231, 37}}, float64);
  // clang-format on
}

// 256 colours, and then that of NaN.
Tensor palette_of(std::string_view colormap) {
  const Tensor anchors = anchors_of(colormap);
  const Tensor places = linspace(0, 255, anchors.size(0), float64);
  std::vector<Tensor> channels;
  for (const Tensor& channel : anchors.unbind(1)) channels.push_back(interp(arange(256), places, channel));
  return cat({stack(channels, 1).round().to(uint8), tensor({{255, 0, 255}}, uint8)});
}

std::pair<double, double> ends_of_map(const Tensor& field, const ImageOptions& options) {
  const Tensor finite = field.masked_select(field.isfinite());
  double low = finite.numel() > 0 ? finite.amin().item<double>() : 0;
  double high = finite.numel() > 0 ? finite.amax().item<double>() : 0;
  if (options.colormap == "coolwarm") {
    high = std::max(-low, high);
    low = -high;
  }
  low = options.vmin.value_or(std::min(low, options.vmax.value_or(low)));
  high = options.vmax.value_or(std::max(low, high));
  if (!std::isfinite(low) || !std::isfinite(high) || low > high)
    fail("vmin and vmax must be finite and in order, but are {} and {}", low, high);
  return {low, high};
}

Tensor coloured(const Tensor& field, const ImageOptions& options) {
  const auto [low, high] = ends_of_map(field, options);
  // In halves, since the whole range may overflow.
  const Tensor offsets = field / 2 - low / 2;
  const double range = high / 2 - low / 2;
  const Tensor shares = range > 0 ? offsets / range : offsets.sign() + 0.5;
  const Tensor places = (shares.clamp(0, 1) * 255).round().masked_fill(field.isnan(), 256).to(int64);
  return embedding(places, palette_of(options.colormap));
}

Tensor pixels_of(const Tensor& image, const ImageOptions& options) {
  const DType dtype = image.dtype();
  const bool has_samples = dtype == uint8 || dtype == uint16 || dtype == bool_;
  if (image.dim() == 2 && (!has_samples || options.vmin || options.vmax)) return coloured(image.to(float64), options);
  const Tensor pixels = image.dim() == 2 ? image.unsqueeze(2) : image;
  if (has_samples) return dtype == bool_ ? pixels.to(uint8) * 255 : pixels;
  if (!is_floating_point(dtype)) fail("channels cannot be {}; cast them with to(uint8) or to(uint16)", dtype);
  const Tensor shares = pixels.to(computed(dtype));
  require_none(shares.isnan(), "element {} is NaN, which only a 2-D field can show; use nan_to_num()");
  return (shares.clamp(0, 1) * 255).round().to(uint8);
}

void require_image(const Tensor& image, const ImageOptions& options) {
  block_for(image, "the image");
  if (is_complex(image.dtype())) fail("an image cannot be {}; use abs() or real()", image.dtype());
  if (image.dim() == 3 && image.size(2) > 4 && image.size(0) <= 4)
    fail("the channels must come last, but the shape is {}; use permute({{1, 2, 0}})", image.shape());
  if (image.numel() == 0 || (image.dim() != 2 && (image.dim() != 3 || image.size(2) > 4)))
    fail("needs [height, width] or [height, width, 1 to 4 channels], with a pixel, not {}", image.shape());
  if (options.zoom < 1 || options.zoom > most_pixels) fail("cannot zoom by {}", options.zoom);
  if (options.quality < 1 || options.quality > 100) fail("the quality must be from 1 to 100, not {}", options.quality);
  require_sane_size(image.size(0), image.size(1));
  require_sane_size(image.size(0) * options.zoom, image.size(1) * options.zoom);
}

bool names_a_jpeg(const std::string& path) {
  std::string ending = std::filesystem::path(path).extension();
  for (char& letter : ending) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (ending != ".png" && ending != ".jpg" && ending != ".jpeg") refuse("the name must end in .png, .jpg or .jpeg");
  return ending != ".png";
}

}  // namespace

void save_image(const std::string& path, const Tensor& image, const ImageOptions& options, Caller caller) {
  with_file("save_image", path, caller, [&] {
    const Unrecorded unrecorded;
    const bool is_jpeg = names_a_jpeg(path);
    require_image(image, options);
    Tensor pixels = pixels_of(image.to(Device()), options);
    if (is_jpeg && (pixels.dtype() != uint8 || pixels.size(2) % 2 == 0))
      refuse("a JPEG has neither alpha nor 16 bits; save a PNG");
    if (options.zoom > 1) pixels = pixels.repeat_interleave(options.zoom, 1).repeat_interleave(options.zoom, 0);
    pixels = pixels.contiguous();
    const std::string bytes = is_jpeg ? jpeg_bytes(pixels, options.quality) : png_bytes(pixels);
    OutputFile file(path);
    file.write(bytes);
    file.commit();
  });
}

Tensor load_image(const std::string& path, Device device, Caller caller) {
  Tensor pixels;
  with_file("load_image", path, caller, [&] {
    const InDryRun with_real_tensors(nullptr);
    const InputFile file(path);
    const std::string start = file.text(0, 4);
    const bool is_png = start == "\x89PNG";
    if (!is_png && !start.starts_with("\xff\xd8\xff")) file.refuse_format("PNG or JPEG");
    pixels = is_png ? read_png(file) : read_jpeg(file);
    if (pixels.size(2) == 1) pixels = pixels.squeeze(2).detach();
  });
  const Scope scope("load_image", caller, untraced);
  return pixels.to(device);
}

}  // namespace inlay
