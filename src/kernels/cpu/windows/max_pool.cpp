// Pooling by the largest, a line of windows at a time.
#include "kernels/cpu/jobs.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/windows/kernels.h"
#include "kernels/cpu/windows/unfolding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/windows/max_pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

// With no branch, so that the compiler does it in vectors if the stride is a constant.
template <class Stride>
void keep_larger(float* __restrict best, int64_t* __restrict places, const float* channel, int64_t start, Stride stride,
                 Range windows) {
  for (int64_t i = windows.first; i < windows.end(); ++i) {
    const int64_t place = start + i * stride;
    const float value = channel[place];
    const bool wins = (places[i] < 0) | (!(value <= best[i]) & (best[i] == best[i]));
    best[i] = wins ? value : best[i];
    places[i] = wins ? place : places[i];
  }
}

void pool_line(float* best, int64_t* places, const float* channel, const std::vector<Tap>& taps, int64_t line) {
  std::fill_n(best, taps[0].line_length, 0.0F);
  std::fill_n(places, taps[0].line_length, -1);
  const int64_t plane = line / taps[0].lines.per_plane;
  const int64_t row = line % taps[0].lines.per_plane;
  for (const Tap& tap : taps) {
    const int64_t pixels = tap.line_start(plane, row);
    if (pixels < 0) continue;
    const int64_t start = pixels + tap.offset;
    if (tap.stride == 2) {
      keep_larger(best, places, channel, start, std::integral_constant<int64_t, 2>(), tap.inside);
    } else {
      keep_larger(best, places, channel, start, tap.stride, tap.inside);
    }
  }
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {

HWY_EXPORT(pool_line);

bool CpuWindows::max_pool(const View& out, int64_t* places, const View& in, const Slides& window) {
  const Unfolding images(in, window, out);
  const int64_t length = images.taps()[0].line_length;
  const int64_t lines = out.axes(2, out.rank).numel() / length;
  parallel_for(out.numel() / length, length * std::ssize(images.taps()) * 16, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      HWY_DYNAMIC_DISPATCH(pool_line)
      (out.as<float>() + line * length, places + line * length, images.channel(0, line / lines), images.taps(),
       line % lines);
    }
  });
  return true;
}

}  // namespace inlay::kernels::cpu
#endif
