// Who may use a file that replaces another.
#pragma once

#include <sys/stat.h>

#include <filesystem>

namespace inlay::io {

// Gives an open file the owner, mode, ACL and other extended attributes of the old one. Where this user may not, it
// opens the file to no one new. False, with the cause in errno, if even that fails.
bool copy_permissions(const std::filesystem::path& old_file, const struct stat& old, int descriptor);

}  // namespace inlay::io
