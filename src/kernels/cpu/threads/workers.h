// inlay's own threads.
//
// Note [Shares]. The caller offers one share to each worker, always the same one, so that the data stays in that core's
// cache from op to op. When it has done its own, it takes back every share that has not been started. So it never waits
// for a worker that is asleep or has lost its core, as it would at a barrier of OpenMP's.
#pragma once

#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {

// As run_parts, for one caller at a time.
void run_on_workers(int parts, Task task, const void* context);
int worker_count();

}  // namespace inlay::kernels::cpu
