// The test of whether a GPU can run this module's code.
#pragma once

namespace inlay::kernels::cuda {

// Runs a kernel in the current context and waits for it. Throws, with the remedy, if it does not run.
void run_probe();

}  // namespace inlay::kernels::cuda
