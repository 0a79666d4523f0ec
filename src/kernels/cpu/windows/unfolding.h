// Images as the matrix that a convolution multiplies: a row for each tap of each channel, and a column for each window.
// Only a piece of it at a time is ever in memory.
#pragma once

#include <vector>

#include "kernels/windows.h"

namespace inlay::kernels::cpu {

struct Range {
  int64_t end() const { return first + count; }

  int64_t first;
  int64_t count;
};

// Some of the columns: the same windows of each of some images.
struct Columns {
  int64_t count() const { return images.count * windows.count; }

  Range images;
  Range windows;
};

struct Piece {
  float* data;
  int64_t row_step;
};

// The two outer sides, along which the lines of windows lie.
struct Lines {
  int64_t per_plane;  // of windows
  int64_t depth_stride;
  int64_t height_stride;
  int64_t depth;  // of the image
  int64_t height;
  int64_t width;
};

// Where one tap falls in a channel, for each line of windows.
struct Tap {
  // The start of the line of pixels that it meets, for a row of windows in a plane of them; or -1 if that is padding.
  int64_t line_start(int64_t plane, int64_t row) const {
    const int64_t depth = plane * lines.depth_stride + depth_offset;
    const int64_t height = row * lines.height_stride + height_offset;
    const bool is_inside = depth >= 0 && depth < lines.depth && height >= 0 && height < lines.height;
    return is_inside ? (depth * lines.height + height) * lines.width : -1;
  }

  Lines lines;
  int64_t depth_offset;
  int64_t height_offset;
  int64_t offset;  // within that line, for the first window
  int64_t stride;
  Range inside;  // the windows of a line for which it is not padding
  int64_t line_length;
};

class Unfolding {
 public:
  // `out` gives the number of windows along each side.
  Unfolding(const View& images, const Slides& window, const View& out);
  // With windows of one pixel.
  explicit Unfolding(const View& images) : Unfolding(images, {}, images) {}
  Unfolding(const Unfolding&) = delete;
  Unfolding& operator=(const Unfolding&) = delete;

  const std::vector<Tap>& taps() const { return taps_; }
  float* channel(int64_t image, int64_t index) const { return data_ + (image * channels_ + index) * pixels_; }

  // Where the rows of these channels are worked on: in the images if they lie there as a matrix, and else in `room`.
  Piece place(Range channels, const Columns& columns, float* room) const;
  // The same, with their values.
  Piece read(Range channels, const Columns& columns, float* room) const;
  // Puts a piece from `place` into the images. Windows that overlap are added up. The first piece of an image comes
  // first.
  void write(Range channels, const Columns& columns, const Piece& piece) const;

 private:
  bool lies_in_place(const Columns& columns) const { return is_plain_ && columns.images.count == 1; }

  float* data_;
  int64_t channels_;
  int64_t pixels_;
  bool is_plain_;  // each window is one pixel, and each pixel is in one
  std::vector<Tap> taps_;
};

}  // namespace inlay::kernels::cpu
