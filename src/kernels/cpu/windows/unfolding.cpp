#include "kernels/cpu/windows/unfolding.h"

#include <algorithm>

#include "kernels/cpu/targets.h"
#include "kernels/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/windows/unfolding.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// Calls move(entries, pixels, count) for each run of a row of the matrix that is not padding.
template <class Move>
HWY_INLINE void for_each_run(float* row, float* channel, const Tap& tap, Range windows, const Move& move) {
  const int64_t first_line = windows.first / tap.line_length;
  int64_t start = first_line * tap.line_length;
  int64_t plane = first_line < tap.lines.per_plane ? 0 : first_line / tap.lines.per_plane;
  int64_t line = first_line - plane * tap.lines.per_plane;
  for (; start < windows.end(); ++line, start += tap.line_length) {
    if (line == tap.lines.per_plane) {
      line = 0;
      ++plane;
    }
    const int64_t begin = std::max(tap.inside.first, windows.first - start);
    const int64_t end = std::min(tap.inside.end(), windows.end() - start);
    const int64_t pixels = tap.line_start(plane, line);
    if (pixels < 0 || begin >= end) continue;
    move(row + (start + begin - windows.first), channel + (pixels + tap.offset + begin * tap.stride), end - begin);
  }
}

void read_tap(float* row, float* channel, const Tap& tap, Range windows) {
  for_each_vector<float>(windows.count, [=](auto part) HWY_ATTR { part.store(splat<float>(0), row); });
  const int64_t stride = tap.stride;
  for_each_run(row, channel, tap, windows, [=](float* entries, const float* pixels, int64_t count) HWY_ATTR {
    if (stride == 1) {
      for_each_vector<float>(count, [=](auto part) HWY_ATTR { part.store(part.load(pixels), entries); });
    } else if (stride == 2) {  // a constant, so that it is done in vectors
      for (int64_t i = 0; i < count; ++i) entries[i] = pixels[2 * i];
    } else {
      for (int64_t i = 0; i < count; ++i) entries[i] = pixels[stride * i];
    }
  });
}

void add_tap(float* row, float* channel, const Tap& tap, Range windows) {
  const int64_t stride = tap.stride;
  for_each_run(row, channel, tap, windows, [=](const float* entries, float* pixels, int64_t count) HWY_ATTR {
    if (stride == 1) {
      for_each_vector<float>(count,
                             [=](auto part) HWY_ATTR { part.store(part.load(pixels) + part.load(entries), pixels); });
    } else {
      for (int64_t i = 0; i < count; ++i) pixels[stride * i] += entries[i];
    }
  });
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {
namespace {

HWY_EXPORT(read_tap);
HWY_EXPORT(add_tap);

int64_t offset_of(const Slide& slide, int64_t tap) { return tap * slide.dilation - slide.before; }

// Of so many windows, those whose tap falls within a side of this length.
Range windows_inside(const Slide& slide, int64_t tap, int64_t length, int64_t windows) {
  const auto windows_before = [&](int64_t place) {
    return std::min(windows, ceil_div(std::max<int64_t>(place - offset_of(slide, tap), 0), slide.stride));
  };
  return {windows_before(0), windows_before(length) - windows_before(0)};
}

}  // namespace

Unfolding::Unfolding(const View& images, const Slides& window, const View& out)
    : data_(images.as<float>()),
      channels_(images.shape[1]),
      pixels_(images.axes(2, images.rank).numel()),
      is_plain_(true) {
  const int64_t* sides = images.shape + 2;
  const int64_t* counts = out.shape + 2;
  for (int side = 0; side < image_sides; ++side) {
    const Slide& slide = window[side];
    if (slide.taps != 1 || slide.stride != 1 || slide.before != 0 || counts[side] != sides[side]) is_plain_ = false;
  }
  if (is_plain_) {
    taps_ = {{{1, 1, 1, 1, 1, pixels_}, 0, 0, 0, 1, {0, pixels_}, pixels_}};
    return;
  }

  const auto& [down, across, along] = window;
  const Lines lines = {counts[1], down.stride, across.stride, sides[0], sides[1], sides[2]};
  for (int64_t outer_tap = 0; outer_tap < down.taps * across.taps; ++outer_tap) {
    for (int64_t tap = 0; tap < along.taps; ++tap)
      taps_.push_back({lines, offset_of(down, outer_tap / across.taps), offset_of(across, outer_tap % across.taps),
                       offset_of(along, tap), along.stride, windows_inside(along, tap, sides[2], counts[2]),
                       counts[2]});
  }
}

Piece Unfolding::place(Range channels, const Columns& columns, float* room) const {
  if (!lies_in_place(columns)) return {room, columns.count()};
  return {channel(columns.images.first, channels.first) + columns.windows.first, pixels_};
}

Piece Unfolding::read(Range channels, const Columns& columns, float* room) const {
  if (lies_in_place(columns)) return place(channels, columns, room);
  const auto move = HWY_DYNAMIC_DISPATCH(read_tap);
  float* row = room;
  for (int64_t index = channels.first; index < channels.end(); ++index) {
    for (const Tap& tap : taps_) {
      for (int64_t image = columns.images.first; image < columns.images.end(); ++image, row += columns.windows.count)
        move(row, channel(image, index), tap, columns.windows);
    }
  }
  return place(channels, columns, room);
}

void Unfolding::write(Range channels, const Columns& columns, const Piece& piece) const {
  if (lies_in_place(columns)) return;
  const auto move = HWY_DYNAMIC_DISPATCH(add_tap);
  float* row = piece.data;
  for (int64_t index = channels.first; index < channels.end(); ++index) {
    for (const Tap& tap : taps_) {
      for (int64_t image = columns.images.first; image < columns.images.end(); ++image, row += columns.windows.count) {
        if (columns.windows.first == 0 && &tap == taps_.data()) std::fill_n(channel(image, index), pixels_, 0.0F);
        move(row, channel(image, index), tap, columns.windows);
      }
    }
  }
}

}  // namespace inlay::kernels::cpu
#endif
