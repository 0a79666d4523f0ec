// Where a compiler or a linker looked for files. Its result changes if a file appears there, or a link is moved.
#pragma once

#include "system.h"

namespace inlay::tool {

struct SearchPath {
  Words for_quotes;  // these come before the others for #include "name"
  Words for_all;
  Words ignored;  // for now: they are absent, or the same as another
};

// Takes the list that -Wp,-v prints out of a compiler's messages.
SearchPath take_search_path(std::string& messages);

// Every path that may have been tried for a header, but for the `headers` that were read.
Words places_for_headers(const SearchPath& search, const fs::path& source, const Words& headers);
// Every path at which a library could take the place of one that was linked.
Words places_for_libraries(const Words& link_flags, const Words& linked);

}  // namespace inlay::tool
