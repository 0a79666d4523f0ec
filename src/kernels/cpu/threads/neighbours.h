// The threads of a program that uses OpenMP itself, as one with PyTorch in it does. They spin for milliseconds after
// each of its loops, on the very cores that inlay's workers would need. So inlay gives its work to them, for as long as
// none is late at their barrier.
#pragma once

#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {

// As run_parts, for one caller at a time. False if it has run nothing.
bool run_on_neighbours(int parts, Task task, const void* context);

}  // namespace inlay::kernels::cpu
