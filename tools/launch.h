// Starting a program on several ranks.
#pragma once

#include "system.h"

namespace inlay::tool {

// Replaces this process by mpirun.
[[noreturn]] void launch(int ranks, const fs::path& program, const Words& arguments);

}  // namespace inlay::tool
