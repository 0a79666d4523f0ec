// Moves picked cells one by one, for index lists and for masks that the vector loops cannot serve. See Note [Picking].
#pragma once

#include "kernels/cpu/cache_bypass.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/walk.h"
#include "kernels/elementwise.h"
#include "kernels/indexed.h"

namespace inlay::kernels::cpu {

// Cells, by their element offsets in the two views.
struct CellBatch {
  static constexpr int64_t capacity = 2048;

  int64_t count = 0;
  int64_t dense[capacity];
  int64_t compact[capacity];
};

enum class Transfer { to_compact, to_dense, combine_with_dense };

Op op_for(Combine combine);

class CellMover {
 public:
  enum class Lists { one, one_for_each_row };

  // combine_with_dense is not for the half types.
  CellMover(const View& dense, const View& compact, PickedAxes axes, Transfer transfer,
            Combine combine = Combine::replace, Lists lists = Lists::one);

  const PickPlan& plan() const { return plan_; }
  int64_t cell_bytes() const { return plan_.inner.count * dense_.width(); }
  // Moves the cells, in order, under each of the outer steps from `begin` to `end`.
  void operator()(const CellBatch& batch, int64_t begin, int64_t end, const Streaming& streaming) const;

  // Whether outer steps are closer in memory than cells are.
  bool is_turned() const {
    return plan_.outer.count > 1 && std::abs(plan_.outer.stride[0][0]) < std::abs(plan_.cells.stride[0][0]);
  }
  // Whether it is a plain list of single elements, which needs no batches.
  bool is_flat() const {
    return plan_.outer.count == 1 && plan_.inner.count == 1 && plan_.cells.rank == 1 && plan_.list.rank == 1;
  }
  // Moves those entries of such a list, in order. A position of -1 is skipped, or read as zero.
  void move_flat(const int64_t* positions, int64_t begin, int64_t end) const;
  // For single elements along the last axis, with a list for each outer step. Moves those steps' entries, in order.
  void move_in_rows(const int64_t* lists, int64_t begin, int64_t end) const;
  // Whether the cells are few enough to stay near one core.
  bool is_cached() const { return plan_.cells.count * cell_bytes() <= int64_t{1} << 20; }

 private:
  // Calls body(move_list), where move_list(positions, begin, end, offsets) is for the row at those two offsets.
  template <class Body>
  void with_list_mover(const Body& body) const;

  View dense_;
  View compact_;
  PickPlan plan_;
  Transfer transfer_;
  Combine combine_;
};

}  // namespace inlay::kernels::cpu
