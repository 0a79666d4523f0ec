// In-place ops under a byte mask that leaves most of the view alone. Walking the view would cost by its size, so these
// pack the mask and visit only the set cells. Each returns false, with nothing written, if that would not pay.
#pragma once

#include "kernels/masked.h"

namespace inlay::kernels::cpu {

// As masked_fill with `x` for both `out` and `in`.
bool fill_set_cells(const View& x, const View& mask, const View& value);
// As masked_update.
bool update_set_cells(Op op, const View& x, const View& mask, const View& number);

}  // namespace inlay::kernels::cpu
