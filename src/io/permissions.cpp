#include "io/permissions.h"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

namespace inlay::io {
namespace {

constexpr const char* acl = "system.posix_acl_access";

std::vector<std::string> attribute_names(const std::filesystem::path& file) {
  std::string list(XATTR_LIST_MAX, '\0');
  list.resize(std::max<ssize_t>(listxattr(file.c_str(), list.data(), list.size()), 0));
  std::vector<std::string> names;
  std::istringstream in(list);
  for (std::string name; std::getline(in, name, '\0');) names.push_back(name);
  return names;
}

bool copy_attribute(const std::filesystem::path& file, const std::string& name, int descriptor) {
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t length = getxattr(file.c_str(), name.c_str(), value.data(), value.size());
  return length >= 0 && fsetxattr(descriptor, name.c_str(), value.data(), length, 0) == 0;
}

}  // namespace

bool copy_permissions(const std::filesystem::path& old_file, const struct stat& old, int descriptor) {
  // Only root may give a file away, and only a member may give it to a group.
  const bool has_its_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
  fremovexattr(descriptor, acl);  // one that it has inherited from its folder
  for (const std::string& name : attribute_names(old_file)) {
    // The other attributes of security vouch for the old contents, and a write would drop them too.
    if (name.starts_with("security.") && name != "security.selinux") continue;
    const bool is_an_acl = name == acl || name == "system.nfs4_acl";
    if (!copy_attribute(old_file, name, descriptor) && is_an_acl) return false;
  }

  mode_t mode = old.st_mode & ACCESSPERMS;
  if (!has_its_group) {  // some people move between the group and the others, so both get only what both had
    const mode_t common = mode >> 3 & mode & S_IRWXO;
    mode = (mode & S_IRWXU) | common << 3 | common;
  }
  fchmod(descriptor, mode);  // where it fails, the file system has no modes, or the file stays private
  return true;
}

}  // namespace inlay::io
