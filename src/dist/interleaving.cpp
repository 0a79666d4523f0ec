#include "dist/interleaving.h"

#include <algorithm>

#include "inlay/creation.h"
#include "inlay/index.h"
#include "tensor/shapes.h"

namespace inlay::dist {

using namespace core;

namespace {

DType narrowest_for(int64_t largest) {
  if (largest <= UINT8_MAX) return uint8;
  return largest <= INT32_MAX ? int32 : int64;
}

// Where each of some ranges starts, if they follow one another in row-major order.
Tensor starts_of(const Tensor& lengths) {
  const Tensor flat = lengths.reshape({lengths.numel()});
  return (flat.cumsum(0) - flat).reshape(lengths.shape());
}

// The positions of ranges that have these starts and lengths, one range after another.
Tensor positions_of(const Tensor& starts, const Tensor& lengths) {
  const Shape flat = {lengths.numel()};
  const Tensor shifts = (starts - starts_of(lengths)).reshape(flat).repeat_interleave(lengths.reshape(flat));
  return shifts + arange(shifts.numel(), {.device = shifts.device()});
}

// Where the ranges of a table start in the list that the keeper ends with.
Tensor starts_when_kept(const Tensor& lengths) { return starts_of(lengths.t()).t(); }

}  // namespace

Interleaving::Interleaving(ProcessGroup& process_group, const Tensor& mask, int axis, const Parts& parts)
    : process_group_(process_group), parts_(parts) {
  const int64_t rows = product(subshape(mask.shape(), 0, axis));
  const int64_t inner = product(subshape(mask.shape(), axis + 1, rank_of(mask.shape())));
  own_lengths_ = mask.reshape({rows, mask.size(axis) * inner}).sum(1);
  rows_ = even_parts(rows, process_group.size());
  const int64_t rows_kept = rows_[process_group.rank()].size;
  const Parts tables = parts_ordered_like(parts, std::vector(process_group.size(), rows_kept));
  const int64_t longest = std::ranges::max(parts, {}, &Part::size).size * inner;
  const Tensor lengths = dealt(process_group, own_lengths_.to(narrowest_for(longest)), 0, rows_, tables);
  kept_lengths_ = lengths.to(int64).reshape({process_group.size(), rows_kept});

  sent_ = own_totals(own_lengths_);
  received_ = kept_totals(kept_lengths_);
  kept_parts_ = parts_of_sizes(process_group.gather(total_size(received_)));
}

Parts Interleaving::own_totals(const Tensor& per_row) const {
  const Tensor on_cpu = per_row.to(Device());
  std::vector<int64_t> totals(process_group_.size());
  for (int keeper = 0; keeper < process_group_.size(); ++keeper)
    totals[keeper] = narrowed(on_cpu, 0, rows_[keeper]).sum().item<int64_t>();
  return parts_of_sizes(totals);
}

Parts Interleaving::kept_totals(const Tensor& table) const {
  const std::vector<int64_t> in_order = table.sum(1).to_vector<int64_t>();
  const std::vector<int> ranks = ranks_in_order(parts_);
  std::vector<int64_t> totals(process_group_.size());
  for (int i = 0; i < process_group_.size(); ++i) totals[ranks[i]] = in_order[i];
  return parts_ordered_like(parts_, totals);
}

Tensor Interleaving::to_keepers(const Tensor& own_cells, int axis) const {
  const Tensor by_rank = dealt(process_group_, own_cells, axis, sent_, received_);
  return by_rank.index_select(axis, positions_of(starts_of(kept_lengths_).t(), kept_lengths_.t()));
}

Tensor Interleaving::from_keepers(const Tensor& kept_cells, int axis) const {
  const Tensor by_rank = kept_cells.index_select(axis, positions_of(starts_when_kept(kept_lengths_), kept_lengths_));
  return dealt(process_group_, by_rank, axis, received_, sent_);
}

Tensor Interleaving::own_places() const {
  const Tensor starts = starts_when_kept(kept_lengths_) + kept_parts_[process_group_.rank()].start;
  // Only a range that has cells needs its start.
  const Tensor kept_has_cells = kept_lengths_ > 0;
  const Tensor own_has_cells = own_lengths_ > 0;
  const Tensor own_starts =
      dealt(process_group_, starts[kept_has_cells], 0, kept_totals(kept_has_cells), own_totals(own_has_cells));
  return positions_of(own_starts, own_lengths_[own_has_cells]);
}

}  // namespace inlay::dist
