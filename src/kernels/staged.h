// Kernels for a back end that lacks its own. Each copies its operands to the host, runs the CPU's kernel there, and
// copies the results back. So it waits for the device, takes memory, and throws a fault at once.
#pragma once

#include <memory>

#include "kernels/backend.h"

namespace inlay::kernels {

// Every family that is not optional, from the device's memory, its transfers and its one kernel. A back end replaces
// the families that it has. On a device with no data, these do nothing.
Families staged_families(Backend& device, std::unique_ptr<MovementKernels> movement);

}  // namespace inlay::kernels
