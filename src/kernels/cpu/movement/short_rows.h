// Moves of rows of 2 to 4 elements, such as the coordinates of points, a whole vector at a time.
#pragma once

#include "kernels/cpu/tile.h"

namespace inlay::kernels::cpu {

// As move_tile, within one dtype. It serves where packed rows are made of columns, which may all be one, or are taken
// apart into them; and gives false for anything else.
bool move_short_rows(const Tile& to, const Tile& from, int64_t width, int64_t height);

}  // namespace inlay::kernels::cpu
