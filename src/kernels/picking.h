// Note [Picking]. Masks and index lists both pick cells from a run of adjacent axes of a `dense` view, shaped
// [outer..., picked axes..., inner...]. A cell is all the inner elements at one place in the picked axes, and its
// position is its row-major number within those axes. The matching `compact` view is [outer..., list axes...,
// inner...], where the list axes hold, in row-major order, one entry per pick. A compact view that is only read may
// have strides of 0.
#pragma once

#include "kernels/loop.h"

namespace inlay::kernels {

struct PickedAxes {
  int first = 0;
  int count = 0;
};

struct PickPlan {
  // The operands of each are dense, then compact.
  Loop<2> outer;
  Loop<2> inner;
  Loop<1> cells;  // position -> offset in dense
  Loop<1> list;   // entry -> offset in compact
};

inline PickPlan plan_picks(const View& dense, const View& compact, PickedAxes axes) {
  const int picked_end = axes.first + axes.count;
  const int list_end = compact.rank - (dense.rank - picked_end);
  const View dense_outer = dense.axes(0, axes.first);
  const View compact_outer = compact.axes(0, axes.first);
  const View dense_inner = dense.axes(picked_end, dense.rank);
  const View compact_inner = compact.axes(list_end, compact.rank);
  const View cells = dense.axes(axes.first, picked_end);
  const View list = compact.axes(axes.first, list_end);
  return {.outer = plan_loop<2>({&dense_outer, &compact_outer}, Order::logical),
          .inner = plan_loop<2>({&dense_inner, &compact_inner}, Order::logical),
          .cells = plan_loop<1>({&cells}, Order::logical),
          .list = plan_loop<1>({&list}, Order::logical)};
}

}  // namespace inlay::kernels
