// Which files a compiler or a linker read, from the Makefile rules that they write.
#pragma once

#include "system.h"

namespace inlay::tool {

// From the rule that -MD writes: the headers, without the source file.
Words included_files(const fs::path& rule);
// From the rules that the linker's --dependency-file writes: the libraries and objects that still exist.
Words linked_files(const fs::path& rules);

}  // namespace inlay::tool
