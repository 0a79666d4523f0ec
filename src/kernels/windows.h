// Kernels that slide a window over images. All are optional. Views are row-major float32 that is not empty, as
// [batch, channels, depth, height, width].
#pragma once

#include <array>
#include <vector>

#include "kernels/view.h"

namespace inlay::kernels {

inline constexpr int image_sides = 3;

// Along one side, tap t of window w lies at w * stride + t * dilation - before, which may be outside the image.
struct Slide {
  int64_t span() const { return (taps - 1) * dilation + 1; }

  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
};
using Slides = std::array<Slide, image_sides>;

// Along one side, the pixels that each window covers, of which there is at least one.
struct Stretch {
  int64_t first;
  int64_t end;
  int64_t divisor;  // a window's sum is divided by those of all its sides
};
using Stretches = std::array<std::vector<Stretch>, image_sides>;

// out = in convolved with weight, which is [output channels, input channels / groups, taps...].
struct Convolution {
  // The one that a kernel writes. For either of the others, `out` holds the result's gradient.
  enum class Unknown { out, in, weight };

  View out;
  View in;
  View weight;
  Slides window;
  int64_t groups;
};

class WindowKernels {
 public:
  virtual ~WindowKernels() = default;

  virtual bool convolve(Convolution::Unknown /*unknown*/, const Convolution& /*convolution*/) { return false; }
  // Every window has a tap in the image. `places` gets the first place, within its channel, of each NaN or else
  // largest element.
  virtual bool max_pool(const View& /*out*/, int64_t* /*places*/, const View& /*in*/, const Slides& /*window*/) {
    return false;
  }
  // The same for windows of any sizes, which it takes one at a time; and their means, summed in float64.
  virtual bool max_of_windows(const View& /*out*/, int64_t* /*places*/, const View& /*in*/,
                              const Stretches& /*windows*/) {
    return false;
  }
  virtual bool mean_of_windows(const View& /*out*/, const View& /*in*/, const Stretches& /*windows*/) { return false; }
};

}  // namespace inlay::kernels
