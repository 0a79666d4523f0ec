// Running sums, kept in 64 bits so that a long float32 one does not stall.
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/reduction/kernels.h"
#include "kernels/cpu/tile.h"
#include "kernels/functors.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t most_lines = 256;
constexpr int64_t interleaved_lines = 4;

// Lines that are summed together. In both tiles a row is a line.
struct Lines {
  Tile out;
  Tile in;
  int64_t count;
  int64_t length;
  // Whether to advance all the lines one step at a time, rather than each along a range of its own.
  bool abreast;
};

// T is the C++ type of `type`, in which the sums are kept.
template <class T>
void sum_lines(Lines lines, DType type) {
  T totals[most_lines];
  T values[tile_capacity];
  std::fill_n(totals, lines.count, T{});
  const int64_t out_step = lines.out.step * element_size(lines.out.dtype);
  const int64_t in_step = lines.in.step * element_size(lines.in.dtype);
  if (lines.abreast) {
    std::swap(lines.out.step, lines.out.row_step);
    std::swap(lines.in.step, lines.in.row_step);
  }

  for (int64_t done = 0; done < lines.length;) {
    const int64_t taken = std::min(lines.length - done, tile_capacity / lines.count);
    const int64_t width = lines.abreast ? lines.count : taken;
    const int64_t height = lines.abreast ? taken : lines.count;
    const Tile buffer{reinterpret_cast<std::byte*>(values), type, 1, width};
    move_tile(buffer, lines.in, width, height);
    for (int64_t k = 0; k < height; ++k) {
      T* row = values + k * width;
      if (lines.abreast) {
        for (int64_t i = 0; i < width; ++i) {
          totals[i] = op::Add::apply(totals[i], row[i]);
          row[i] = totals[i];
        }
        continue;
      }
      T total = totals[k];
      for (int64_t i = 0; i < width; ++i) {
        total = op::Add::apply(total, row[i]);
        row[i] = total;
      }
      totals[k] = total;
    }
    move_tile(lines.out, buffer, width, height);
    done += taken;
    lines.in.data += taken * in_step;
    lines.out.data += taken * out_step;
  }
}

// Each sum waits for the one before it, so several lines advance together. Their elements are consecutive.
template <class T>
void sum_interleaved(const Lines& lines) {
  const auto* in = reinterpret_cast<const T*>(lines.in.data);
  auto* out = reinterpret_cast<T*>(lines.out.data);
  double totals[interleaved_lines] = {};
  for (int64_t i = 0; i < lines.length; ++i) {
    for (int64_t line = 0; line < interleaved_lines; ++line) totals[line] += in[line * lines.in.row_step + i];
    for (int64_t line = 0; line < interleaved_lines; ++line)
      out[line * lines.out.row_step + i] = static_cast<T>(totals[line]);
  }
}

void sum_lines(const Lines& lines) {
  const DType dtype = lines.in.dtype;
  const bool can_interleave = lines.count == interleaved_lines && lines.in.step == 1 && lines.out.step == 1;
  if (can_interleave && dtype == float32) {
    sum_interleaved<float>(lines);
  } else if (can_interleave && dtype == float64) {
    sum_interleaved<double>(lines);
  } else if (is_complex(dtype)) {
    sum_lines<Complex<double>>(lines, complex128);
  } else if (is_floating_point(dtype)) {
    sum_lines<double>(lines, float64);
  } else {
    sum_lines<int64_t>(lines, int64);
  }
}

}  // namespace

void CpuReduction::cumsum(const View& out, const View& in, int axis) {
  if (out.numel() == 0) return;
  const int64_t length = out.shape[axis];
  int64_t starts_shape[max_rank];
  std::copy_n(out.shape, out.rank, starts_shape);
  starts_shape[axis] = 1;
  const View starts{out.data, out.dtype, out.rank, starts_shape, out.strides};
  const Loop<2> loop = plan_loop<2>({&starts, &in}, Order::memory);

  const int64_t run = loop.size[0];
  const bool abreast = run > 1 && (out.strides[axis] > 1 || length < short_row / 2);
  const int64_t for_speed = std::min(interleaved_lines, ceil_div(loop.count, thread_count()));
  const int64_t apart = std::max(for_speed, ceil_div(tile_capacity, length));
  const int64_t group = std::min({run, most_lines, abreast ? run : apart});
  const int64_t groups_per_run = ceil_div(run, group);
  parallel_for(loop.count / run * groups_per_run, group * length * 16, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % groups_per_run * group;
      int64_t offset[2];
      loop.offsets(task / groups_per_run * run + first, offset);
      sum_lines({.out = {out.data + offset[0] * out.width(), out.dtype, out.strides[axis], loop.stride[0][0]},
                 .in = {in.data + offset[1] * in.width(), in.dtype, in.strides[axis], loop.stride[0][1]},
                 .count = std::min(group, run - first),
                 .length = length,
                 .abreast = abreast});
    }
  });
}

}  // namespace inlay::kernels::cpu
