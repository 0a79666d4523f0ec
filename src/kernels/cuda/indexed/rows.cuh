// How threads find their units when cells are picked by a mask or a list. See Note [Picking] and Note [Lines].
#pragma once

#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {

// A row is all the inner elements at one outer index and one pick: a position of a mask, or an entry of a list.
struct Rows {
  enum Operand { dense, compact };

  // The most elements that can move as one: `vector`, or 1.
  static int64_t widest_unit(const PickPlan& plan, const View& dense_view, const View& compact_view, int64_t vector) {
    const Loop<2>& inner = plan.inner;
    const bool dense_fits = inner.stride[0][dense] == 1 && is_aligned(dense_view.data, vector_bytes) &&
                            steps_by(inner, dense, vector, 1) && steps_by(plan.outer, dense, vector) &&
                            steps_by(plan.cells, 0, vector);
    const bool compact_fits = inner.stride[0][compact] == 1 && is_aligned(compact_view.data, vector_bytes) &&
                              steps_by(inner, compact, vector, 1) && steps_by(plan.outer, compact, vector) &&
                              steps_by(plan.list, 0, vector);
    return inner.size[0] % vector == 0 && dense_fits && (compact_fits || inner.stride[0][compact] == 0) ? vector : 1;
  }

  // The plan must have inner elements.
  static Rows of(const PickPlan& plan, const View& dense_view, const View& compact_view, int64_t picks, int64_t unit,
                 int units_per_thread) {
    const int64_t width = dense_view.width();
    const int64_t row_lines = plan.inner.count / plan.inner.size[0];
    Rows rows;
    rows.lines =
        Lines::of(plan.outer.count * picks * row_lines, plan.inner.size[0] / unit, unit * width, units_per_thread);
    rows.lines_per_row = Divider::by(row_lines);
    rows.picks_per_outer = Divider::by(picks);
    rows.data[dense] = dense_view.data;
    rows.data[compact] = compact_view.data;
    for (int k = 0; k < 2; ++k) rows.step[k] = plan.inner.stride[0][k] * width * unit;
    rows.inner = Walk<2>::over(plan.inner, {width, width}, 1);
    rows.outer = Walk<2>::over(plan.outer, {width, width});
    rows.cells = Walk<1>::over(plan.cells, {width});
    rows.list = Walk<1>::over(plan.list, {width});
    return rows;
  }

  struct Share {
    Cursor<2> cursor;  // in the first cell and the first entry
    int64_t pick;
    int64_t outer;
    int64_t column;  // the first unit's number within its row
  };
  __device__ Share share() const {
    const Lines::Share part = lines.share();
    Share share = {.cursor = {.units = part.units}, .pick = part.line, .column = part.first};
    if (part.units == 0) return share;
    for (int k = 0; k < 2; ++k) {
      share.cursor.at[k] = data[k] + part.first * step[k];
      share.cursor.jump[k] = step[k] * (1 << lines.shift);
    }
    if (inner.rank > 0) {
      const int64_t line = lines_per_row.split_off(share.pick);
      inner.advance(share.cursor.at, line);
      share.column += line * lines.length;
    }
    if (outer.rank > 0) {
      share.outer = share.pick;
      share.pick = picks_per_outer.split_off(share.outer);
      outer.advance(share.cursor.at, share.outer);
    }
    return share;
  }
  // The number of the thread's first unit in a row-major array that has `picks` rows for each outer index.
  __device__ int64_t row_major(const Share& share, int64_t pick, int64_t picks) const {
    return (share.outer * picks + pick) * lines_per_row.divisor * lines.length + share.column;
  }

  Lines lines;
  Divider lines_per_row;
  Divider picks_per_outer;
  std::byte* data[2];
  int64_t step[2];
  Walk<2> inner;
  Walk<2> outer;
  Walk<1> cells;
  Walk<1> list;
};

}  // namespace inlay::kernels::cuda
