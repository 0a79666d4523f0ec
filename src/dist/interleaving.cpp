#include "dist/interleaving.h"

#include "inlay/creation.h"
#include "tensor/shapes.h"

namespace inlay::dist {

using namespace core;

namespace {

// Where each of some stretches starts, if they follow one another in row-major order.
Tensor starts_of(const Tensor& lengths) {
  const Tensor flat = lengths.reshape({lengths.numel()});
  return (flat.cumsum(0) - flat).reshape(lengths.shape());
}

// The positions of stretches that have these starts and lengths, one stretch after another.
Tensor positions_of(const Tensor& starts, const Tensor& lengths) {
  const Shape flat = {lengths.numel()};
  const Tensor shifts = (starts - starts_of(lengths)).reshape(flat).repeat_interleave(lengths.reshape(flat));
  return shifts + arange(shifts.numel(), {.device = shifts.device()});
}

// Where the stretches of a table start in the list that the keeper ends with.
Tensor starts_when_kept(const Tensor& lengths) { return starts_of(lengths.t()).t(); }

}  // namespace

Interleaving::Interleaving(Team& team, const Tensor& mask, int axis, const Parts& parts) : team_(team) {
  const int64_t rows = product(subshape(mask.shape(), 0, axis));
  const int64_t width = product(subshape(mask.shape(), axis, rank_of(mask.shape())));
  own_lengths_ = mask.reshape({rows, width}).sum(1);
  rows_ = even_parts(rows, team.size());
  const int64_t rows_kept = rows_[team.rank()].size;
  tables_ = parts_ordered_like(parts, std::vector(team.size(), rows_kept));
  kept_lengths_ = dealt(team, own_lengths_, 0, rows_, tables_).reshape({team.size(), rows_kept});

  const Tensor own_lengths = own_lengths_.to(Device());
  const std::vector<int64_t> in_order = kept_lengths_.sum(1).to_vector<int64_t>();
  const std::vector<int> ranks = ranks_in_order(parts);
  std::vector<int64_t> sent(team.size());
  std::vector<int64_t> received(team.size());
  for (int i = 0; i < team.size(); ++i) {
    sent[i] = narrowed(own_lengths, 0, rows_[i]).sum().item<int64_t>();
    received[ranks[i]] = in_order[i];
  }
  sent_ = parts_of_sizes(sent);
  received_ = parts_ordered_like(parts, received);
  kept_parts_ = parts_of_sizes(team.gather(total_size(received_)));
}

Tensor Interleaving::to_keepers(const Tensor& own_cells, int axis) const {
  const Tensor by_rank = dealt(team_, own_cells, axis, sent_, received_);
  return by_rank.index_select(axis, positions_of(starts_of(kept_lengths_).t(), kept_lengths_.t()));
}

Tensor Interleaving::from_keepers(const Tensor& kept_cells, int axis) const {
  const Tensor by_rank = kept_cells.index_select(axis, positions_of(starts_when_kept(kept_lengths_), kept_lengths_));
  return dealt(team_, by_rank, axis, received_, sent_);
}

Tensor Interleaving::own_places() const {
  const Tensor starts = starts_when_kept(kept_lengths_) + kept_parts_[team_.rank()].start;
  return positions_of(dealt(team_, starts.reshape({starts.numel()}), 0, tables_, rows_), own_lengths_);
}

}  // namespace inlay::dist
