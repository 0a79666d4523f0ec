// t[mask] on a sharded tensor: reading it, and writing through it.
#pragma once

#include "dist/spread.h"
#include "ops/elementwise/arithmetic.h"

namespace inlay::dist {

// A view, and a mask on adjacent axes of it.
struct Pick {
  // The mask covers the view's axes from `first_axis`, which counts a hidden one. Collective unless the mask is sharded
  // as those axes are.
  Pick(Spread source, Value whole_mask, int first_axis);

  Spread view;
  int first;
  int count;
  Tensor mask;   // this rank's share
  Tensor cells;  // the ordinary subscript of this rank's part, which is lazy and can be assigned to
};

// Either uses the pick up.
Spread read(Pick& pick);
// Assigns if there is no arithmetic.
void write(Pick& pick, std::optional<core::Arithmetic> arithmetic, Value value);
void write(const Spread& view, std::optional<core::Arithmetic> arithmetic, Value value);

}  // namespace inlay::dist
