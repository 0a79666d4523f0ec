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

// Where one tap falls in a channel, for each line of windows.
struct Tap {
  const int64_t* lines;  // the start of the line of pixels that each meets, or -1 if that is padding
  int64_t offset;        // within that line, for the first window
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
  std::vector<int64_t> lines_;
  std::vector<Tap> taps_;
};

}  // namespace inlay::kernels::cpu
