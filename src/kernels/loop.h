// The loop planner, for every device: turns views into the fewest nested loops that visit them together.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "kernels/number.h"
#include "kernels/view.h"

namespace inlay::kernels {

// Nested loops over N operands. Axis 0 is the innermost, and there is always at least one. A broadcast is a stride
// of 0, so nothing is ever expanded in memory.
template <int N>
struct Loop {
  int rank;
  int64_t count;                // the product of the sizes
  int64_t size[max_rank];       //
  int64_t stride[max_rank][N];  // in elements
  int64_t start[N];             // the offset of each operand's first element; not 0 only where an axis was reversed

  // The element offset of each operand at the `position`-th step.
  INLAY_HD void offsets(int64_t position, int64_t (&out)[N]) const {
    for (int k = 0; k < N; ++k) out[k] = start[k];
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_outermost = axis + 1 == rank;  // which needs no division
      const int64_t outer_position = is_outermost ? 0 : position / size[axis];
      const int64_t index = position - outer_position * size[axis];
      for (int k = 0; k < N; ++k) out[k] += index * stride[axis][k];
      position = outer_position;
    }
  }
  // Whether operand k is one run of consecutive elements.
  bool is_dense(int k) const {
    int64_t expected = 1;
    for (int axis = 0; axis < rank; ++axis) {
      if (stride[axis][k] != expected) return count <= 1;
      expected *= size[axis];
    }
    return true;
  }
  // Whether operand k is the same element at every step.
  bool is_constant(int k) const {
    for (int axis = 0; axis < rank; ++axis)
      if (stride[axis][k] != 0) return false;
    return true;
  }
};

enum class Order {
  logical,  // row-major, where the order of the steps carries meaning
  memory,   // whichever walks the first operand forwards through memory
};

namespace planning {

// Turns the newest axis round if the first operand runs backwards along it, and moves it inwards past those along which
// that operand takes longer steps.
template <int N>
void place_in_memory_order(Loop<N>& loop) {
  int axis = loop.rank - 1;
  if (loop.stride[axis][0] < 0) {
    for (int k = 0; k < N; ++k) {
      loop.start[k] += (loop.size[axis] - 1) * loop.stride[axis][k];
      loop.stride[axis][k] *= -1;
    }
  }
  const int64_t step = loop.stride[axis][0];
  while (axis > 0 && step != 0 && step < loop.stride[axis - 1][0]) {
    std::swap(loop.size[axis], loop.size[axis - 1]);
    std::swap(loop.stride[axis], loop.stride[axis - 1]);
    --axis;
  }
}

// Makes one axis of two wherever, for every operand, the outer one just continues the inner one.
template <int N>
void join_axes(Loop<N>& loop) {
  int last = 0;
  for (int axis = 1; axis < loop.rank; ++axis) {
    bool continues = true;
    for (int k = 0; k < N; ++k) continues &= loop.stride[axis][k] == loop.stride[last][k] * loop.size[last];
    if (continues) {
      loop.size[last] *= loop.size[axis];
      continue;
    }
    ++last;
    loop.size[last] = loop.size[axis];
    for (int k = 0; k < N; ++k) loop.stride[last][k] = loop.stride[axis][k];
  }
  loop.rank = last + 1;
}

}  // namespace planning

// Plans a walk over the first view's shape. The others broadcast to it from the right.
template <int N>
Loop<N> plan_loop(const std::array<const View*, N>& views, Order order) {
  Loop<N> loop;
  loop.rank = 0;
  loop.count = 1;
  for (int64_t& start : loop.start) start = 0;

  const View& lead = *views[0];
  for (int from_end = 1; from_end <= lead.rank; ++from_end) {
    const int64_t size = lead.shape[lead.rank - from_end];
    loop.count *= size;
    if (size <= 1) continue;
    loop.size[loop.rank] = size;
    for (int k = 0; k < N; ++k) loop.stride[loop.rank][k] = views[k]->broadcast_stride(from_end);
    ++loop.rank;
    if (order == Order::memory) planning::place_in_memory_order(loop);
  }

  if (loop.rank > 0 && loop.count > 0) {
    planning::join_axes(loop);
    return loop;
  }
  loop.rank = 1;
  loop.size[0] = loop.count;
  for (int64_t& stride : loop.stride[0]) stride = 0;
  for (int64_t& start : loop.start) start = 0;
  return loop;
}

}  // namespace inlay::kernels
