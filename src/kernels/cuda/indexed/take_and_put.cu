// Reads and writes the cells at a list of positions.
#include "kernels/cuda/indexed/cell_mover.cuh"
#include "kernels/cuda/indexed/kernels.h"

namespace inlay::kernels::cuda {

void CudaIndexed::take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) {
  move_cells(gpu_, Dense::read, dense, &compact, nullptr, plan_picks(dense, compact, axes), {.positions = positions});
}

void CudaIndexed::put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions,
                      Combine combine) {
  if (compact.numel() == 0 || dense.numel() == 0) return;
  const PickPlan plan = plan_picks(dense, compact, axes);
  if (combine != Combine::replace) {
    put_sums(dense, compact, plan, positions, combine);
    return;
  }
  const bool may_clash = !plan.list.is_constant(0);  // writes of the same bytes may land in any order
  const Scratch<int64_t> winners(gpu_, may_clash ? plan.list.count : 0);
  if (may_clash) keep_last(winners.data(), positions, plan.list.count, plan.cells.count);
  move_cells(gpu_, Dense::updated, dense, &compact, nullptr, plan,
             {.positions = may_clash ? winners.data() : positions});
}

}  // namespace inlay::kernels::cuda
