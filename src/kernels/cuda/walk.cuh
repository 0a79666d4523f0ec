// How threads find their elements in a planned loop.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/cuda/launch.cuh"
#include "kernels/loop.h"

namespace inlay::kernels::cuda {

inline constexpr int vector_bytes = 16;
inline constexpr int sector_bytes = 32;

inline int ceil_log2(int64_t n) { return n <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<uint64_t>(n - 1))); }
inline int floor_log2(int64_t n) { return ceil_log2(n + 1) - (n > 0 ? 1 : 0); }
inline bool is_aligned(const void* address, int64_t bytes) { return reinterpret_cast<uintptr_t>(address) % bytes == 0; }

// Divides by a multiplication, as in Granlund and Montgomery, "Division by invariant integers using multiplication"
// (1994). A GPU has no integer divider. Exact for every dividend from 0 to 2^63 - 1.
struct Divider {
  static Divider by(int64_t size) {
    const auto divisor = static_cast<uint64_t>(std::max<int64_t>(size, 1));
    const int shift = ceil_log2(size);
    const auto magic = (static_cast<__uint128_t>((uint64_t{1} << shift) - divisor) << 64) / divisor + 1;
    return {static_cast<int64_t>(divisor), static_cast<uint64_t>(magic), shift};
  }
  // Returns the remainder, and leaves the quotient in `n`.
  __device__ int64_t split_off(int64_t& n) const {
    const auto dividend = static_cast<uint64_t>(n);
    n = static_cast<int64_t>((__umul64hi(dividend, magic) + dividend) >> shift);
    return static_cast<int64_t>(dividend) - n * divisor;
  }

  int64_t divisor;
  uint64_t magic;
  int shift;
};

// The axes of a Loop from `first_axis` on, with strides in bytes. There may be none.
template <int N>
struct Walk {
  // Takes N of the loop's operands, from `first_operand` on.
  template <int M>
  static Walk over(const Loop<M>& loop, const std::array<int64_t, size_t{N}>& widths, int first_axis = 0,
                   int first_operand = 0) {
    Walk walk = {};
    walk.rank = loop.count == 1 ? 0 : loop.rank - first_axis;
    for (int axis = 0; axis < walk.rank; ++axis) {
      if (axis + 1 < walk.rank) walk.size[axis] = Divider::by(loop.size[first_axis + axis]);
      for (int k = 0; k < N; ++k) walk.stride[axis][k] = loop.stride[first_axis + axis][first_operand + k] * widths[k];
    }
    return walk;
  }

  // One axis, along which every operand takes the same step.
  static Walk evenly(int64_t step) {
    Walk walk = {};
    walk.rank = 1;
    for (int64_t& stride : walk.stride[0]) stride = step;
    return walk;
  }

  // Moves each operand's address, or offset, from the first step to the `position`-th.
  template <class Address>
  __device__ void advance(Address (&at)[N], int64_t position) const {
    if (rank == 0) return;
    const int last = rank - 1;
#pragma unroll 1
    for (int axis = 0; axis != last; ++axis) {
      const int64_t index = size[axis].split_off(position);
      for (int k = 0; k < N; ++k) at[k] += index * stride[axis][k];
    }
    for (int k = 0; k < N; ++k) at[k] += position * stride[last][k];
  }
  __device__ int64_t offset(int64_t position) const {
    int64_t at[N] = {};
    advance(at, position);
    return at[0];
  }

  int rank;
  Divider size[max_rank];
  int64_t stride[max_rank][N];
};

// Whether every step of operand k along the axes from `first_axis` on is a multiple of `elements`.
template <int N>
bool steps_by(const Loop<N>& loop, int k, int64_t elements, int first_axis = 0) {
  for (int axis = first_axis; axis < loop.rank; ++axis)
    if (loop.stride[axis][k] % elements != 0) return false;
  return true;
}

// Note [Lines]. Work is cut into lines along the innermost axis. A line is made of units, which are 16-byte vectors
// or single elements. Up to 32 adjacent threads share a range of one line, each taking every 2^shift-th unit. So
// a warp's accesses are consecutive, and a thread pays for divisions once however many units it takes.
struct Lines {
  static Lines of(int64_t count, int64_t length, int64_t unit_bytes, int units_per_thread) {
    // Enough threads to cover a sector at each step, unless that leaves each too few elements to repay its divisions.
    const int64_t useful = unit_bytes == vector_bytes ? length : ceil_div(length, 4);
    const int least = std::min(ceil_log2(useful), ceil_log2(sector_bytes / unit_bytes));
    const int shift = std::clamp(ceil_log2(ceil_div(length, units_per_thread)), least, 5);
    return {length == 0 ? 0 : count, length, Divider::by(ceil_div(length, units_per_thread << shift)), shift,
            units_per_thread};
  }
  int64_t threads() const { return count * ranges.divisor << shift; }

  struct Share {
    int64_t line;
    int64_t first;
    int units;  // 0 for a spare thread
  };
  __device__ Share share() const {
    int64_t line = 0;
    int64_t range = thread_index() >> shift;
    if (count > 1) {
      line = range;
      range = ranges.split_off(line);
    }
    const int last_lane = (1 << shift) - 1;
    const int64_t first = range * (units_per_thread << shift) + (threadIdx.x & last_lane);
    const int64_t left = line < count && first < length ? (length - first + last_lane) >> shift : 0;
    return {line, first, left < units_per_thread ? static_cast<int>(left) : units_per_thread};
  }

  int64_t count;
  int64_t length;
  Divider ranges;
  int shift;
  int units_per_thread;
};

// A thread's units in each operand of an elementwise kernel.
template <int N>
struct Cursor {
  __device__ std::byte* unit(int operand, int k) const { return at[operand] + k * jump[operand]; }
  // Whether the operand is one element all along the line.
  __device__ bool repeats(int operand) const { return jump[operand] == 0; }

  std::byte* at[N];  // null for an immediate
  int64_t jump[N];
  int units;  // 0 or less for a spare thread
};

template <int N>
struct Tiles {
  int64_t threads() const { return lines.threads(); }
  __device__ Cursor<N> cursor() const {
    const Lines::Share share = lines.share();
    Cursor<N> cursor;
    for (int k = 0; k < N; ++k) {
      cursor.at[k] = data[k] + share.first * step[k];
      cursor.jump[k] = jump[k];
    }
    if (share.units > 0) outer.advance(cursor.at, share.line);
    cursor.units = share.units;
    return cursor;
  }

  Lines lines;
  std::byte* data[N];
  int64_t step[N];  // in bytes, to the line's next unit
  int64_t jump[N];  // and to the thread's
  Walk<N> outer;
};

// The operands of an elementwise kernel, in the first one's memory order, cut into a part that is walked by vectors
// and a part that is walked by single elements. Either may be empty.
template <int N>
class Elementwise {
 public:
  // `vector` is the number of elements in a vector, or 0 for a kernel that has no such form.
  Elementwise(const std::array<const View*, N>& views, int64_t vector)
      : loop_(plan_loop<N>(views, Order::memory)), vector_(vector) {
    for (int k = 0; k < N; ++k) {
      widths_[k] = views[k]->width();
      data_[k] = views[k]->immediate ? nullptr : views[k]->data + loop_.start[k] * widths_[k];
    }
    if (suits_vectors()) in_vectors_ = loop_.size[0] / vector * vector;
  }

  const Loop<N>& loop() const { return loop_; }
  bool repeats(int k) const { return loop_.stride[0][k] == 0; }
  bool same(int j, int k) const {
    for (int axis = 0; axis < loop_.rank; ++axis)
      if (loop_.stride[axis][j] != loop_.stride[axis][k]) return false;
    return data_[j] == data_[k];
  }

  bool has_vectors() const { return in_vectors_ > 0; }
  bool has_singles() const { return in_vectors_ < loop_.size[0]; }
  Tiles<N> vectors(int units_per_thread) const { return tiles(0, in_vectors_, vector_, units_per_thread); }
  Tiles<N> singles(int units_per_thread) const { return tiles(in_vectors_, loop_.size[0], 1, units_per_thread); }

 private:
  bool suits_vectors() const {
    constexpr int64_t worth_two_launches = 1 << 18;
    if (vector_ == 0 || loop_.stride[0][0] != 1) return false;
    if (loop_.size[0] % vector_ != 0 && loop_.count < worth_two_launches) return false;
    for (int k = 0; k < N; ++k) {
      if (repeats(k)) continue;
      if (loop_.stride[0][k] != 1 || !is_aligned(data_[k], vector_ * widths_[k]) || !steps_by(loop_, k, vector_, 1))
        return false;
    }
    return true;
  }

  Tiles<N> tiles(int64_t begin, int64_t end, int64_t unit, int units_per_thread) const {
    Tiles<N> part;
    const int64_t lines = begin == end ? 0 : loop_.count / loop_.size[0];
    part.lines = Lines::of(lines, lines == 0 ? 0 : (end - begin) / unit, std::max<int64_t>(unit, 1) * widths_[0],
                           units_per_thread);
    for (int k = 0; k < N; ++k) {
      const int64_t stride = loop_.stride[0][k] * widths_[k];
      part.data[k] = data_[k] + begin * stride;
      part.step[k] = stride * unit;
      part.jump[k] = part.step[k] * (1 << part.lines.shift);
    }
    part.outer = Walk<N>::over(loop_, widths_, 1);
    return part;
  }

  Loop<N> loop_;
  std::array<std::byte*, N> data_;
  std::array<int64_t, N> widths_;
  int64_t vector_;
  int64_t in_vectors_ = 0;
};

}  // namespace inlay::kernels::cuda
