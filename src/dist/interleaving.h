// The order of the cells under a mask that is split along an axis other than its first.
//
// Note [Ranges]. Think of the mask as rows, one for each position along the axes before the split one. Row-major
// order then takes a range of cells from each rank in turn, row after row. A table of all their lengths could be
// larger than a rank's part, so the rows are divided among the ranks as well. The keeper of a row learns the lengths of
// its ranges, and so where each belongs; and it is the keeper that gets those cells in t[mask].
#pragma once

#include "dist/linear_maps.h"

namespace inlay::dist {

class Interleaving {
 public:
  // Collective. The mask is this rank's part of one that is split along `axis` into `parts`.
  Interleaving(ProcessGroup& process_group, const Tensor& mask, int axis, const Parts& parts);

  // How the list of all cells is divided among the keepers.
  const Parts& kept_parts() const { return kept_parts_; }

  // These are collective. Cells are listed along `axis`, and this rank's own are in the order of its mask.
  Tensor to_keepers(const Tensor& own_cells, int axis) const;
  Tensor from_keepers(const Tensor& kept_cells, int axis) const;
  // Where in the list of all cells each of this rank's own is.
  Tensor own_places() const;

 private:
  // Divide a list by sums: of a number for each of this rank's rows, by keeper; and of a table like kept_lengths_, by
  // rank.
  Parts own_totals(const Tensor& per_row) const;
  Parts kept_totals(const Tensor& table) const;

  ProcessGroup& process_group_;
  Parts parts_;          // of the split axis
  Parts rows_;           // that each rank keeps
  Tensor own_lengths_;   // of this rank's range in every row
  Tensor kept_lengths_;  // [ranks in that order, rows kept]
  Parts sent_;           // this rank's own cells, by keeper
  Parts received_;       // the cells that it keeps, by the rank that has them
  Parts kept_parts_;
};

}  // namespace inlay::dist
