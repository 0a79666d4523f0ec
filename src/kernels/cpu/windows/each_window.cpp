// Pooling, one window at a time.
#include <cmath>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/windows/kernels.h"

namespace inlay::kernels::cpu {
namespace {

// One window of one channel.
struct Box {
  // Calls body(first, end) with the places of each of its lines.
  template <class Body>
  void for_each_line(const Body& body) const {
    for (int64_t plane = planes.first; plane < planes.end; ++plane) {
      for (int64_t row = rows.first; row < rows.end; ++row) {
        const int64_t line = (plane * height + row) * width;
        body(line + columns.first, line + columns.end);
      }
    }
  }
  int64_t first_place() const { return (planes.first * height + rows.first) * width + columns.first; }

  const float* channel;
  int64_t height;
  int64_t width;
  Stretch planes;
  Stretch rows;
  Stretch columns;
};

// Calls body(box, its position in `out`).
template <class Body>
void for_each_box(const View& out, const View& in, const Stretches& windows, const Body& body) {
  const int64_t pixels = in.axes(2, in.rank).numel();
  const int64_t results = out.axes(2, out.rank).numel();
  parallel_for(in.shape[0] * in.shape[1], 16 * (pixels + results), [&](int64_t begin, int64_t end) {
    int64_t at = begin * results;
    for (int64_t channel = begin; channel < end; ++channel) {
      for (const Stretch& planes : windows[0]) {
        for (const Stretch& rows : windows[1]) {
          for (const Stretch& columns : windows[2])
            body(Box{in.as<float>() + channel * pixels, in.shape[3], in.shape[4], planes, rows, columns}, at++);
        }
      }
    }
  });
}

}  // namespace

bool CpuWindows::max_of_windows(const View& out, int64_t* places, const View& in, const Stretches& windows) {
  for_each_box(out, in, windows, [&](const Box& box, int64_t at) {
    int64_t best_place = box.first_place();
    float best = box.channel[best_place];
    box.for_each_line([&](int64_t first, int64_t end) {
      for (int64_t place = first; place < end; ++place) {
        const bool is_larger_or_nan = !(box.channel[place] <= best);
        if (is_larger_or_nan && !std::isnan(best)) [[unlikely]] {
          best = box.channel[place];
          best_place = place;
        }
      }
    });
    out.as<float>()[at] = best;
    places[at] = best_place;
  });
  return true;
}

bool CpuWindows::mean_of_windows(const View& out, const View& in, const Stretches& windows) {
  for_each_box(out, in, windows, [&](const Box& box, int64_t at) {
    double sum = 0;
    box.for_each_line([&](int64_t first, int64_t end) {
      double of_line = 0;  // so that one line need not wait for another
      for (int64_t place = first; place < end; ++place) of_line += box.channel[place];
      sum += of_line;
    });
    const int64_t divisor = box.planes.divisor * box.rows.divisor * box.columns.divisor;
    out.as<float>()[at] = static_cast<float>(sum / static_cast<double>(divisor));
  });
  return true;
}

}  // namespace inlay::kernels::cpu
