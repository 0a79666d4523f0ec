// The CPU's back end. Each family of kernels has a folder, in which kernels.h names them.
#pragma once

#include <string>

#include "kernels/backend.h"

namespace inlay::kernels::cpu {

Backend& backend();

// The name of the instruction set that the kernels dispatch to.
std::string simd_target();

}  // namespace inlay::kernels::cpu
