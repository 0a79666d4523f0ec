// From a script to a program.
#pragma once

#include "system.h"

namespace inlay::tool {

struct Script {
  std::string path;
  Words compile_flags;
  Words link_flags;
  bool precompiled_header = true;
  int ranks = 0;  // 0 for a plain process, with no launcher
};

// Compiles the script unless the cache has it, and becomes the program. Returns only if it does not compile.
void run_script(const Script& script, const Words& arguments);

}  // namespace inlay::tool
