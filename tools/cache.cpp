#include "cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iomanip>
#include <map>
#include <sstream>

namespace inlay::tool {
namespace {

constexpr uintmax_t max_bytes = uintmax_t{1} << 30;
constexpr size_t max_entries = 256;
// Only folders with this extension are ever removed, whatever else the user keeps beside them.
constexpr const char* extension = ".inlay";

std::string hash(const std::string& text) { return std::to_string(std::hash<std::string>()(text)); }

std::string fingerprint(const Input& input) {
  if (input.by == Input::By::stamp) return stamp(input.path);
  if (input.by == Input::By::location) {
    std::error_code absent;
    return fs::exists(input.path, absent) ? fs::canonical(input.path, absent) : "";
  }
  const std::optional<std::string> text = read_file(input.path);
  return text ? hash(*text) : "";
}

fs::path cache_folder() {
  const std::string own = environment("INLAY_CACHE_DIR");
  if (!own.empty()) return fs::absolute(own);
  const std::string all_caches = environment("XDG_CACHE_HOME");
  if (!all_caches.empty()) return fs::absolute(all_caches) / "inlay";
  const std::string home = environment("HOME");
  if (!home.empty()) return fs::absolute(home) / ".cache/inlay";
  throw std::runtime_error("there is nowhere to keep compiled scripts: set HOME or INLAY_CACHE_DIR");
}

int open_folder(const fs::path& folder) { return open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

// Creates a folder unless it exists, marks it as used now, and gives a descriptor that holds a shared lock on it.
int lock_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder.parent_path(), error);
  if (!error && mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)  // private, since it holds a copy of the script
    error.assign(errno, std::generic_category());
  const int lock = error ? -1 : open_folder(folder);
  if (lock < 0)
    throw std::system_error(
        error ? error.value() : errno, std::generic_category(),
        "set INLAY_CACHE_DIR to a writable folder, since " + folder.parent_path().string() + " is not one");
  futimens(lock, nullptr);
  flock(lock, LOCK_SH);
  return lock;
}

bool was_removed(int descriptor) {
  struct stat status = {};
  fstat(descriptor, &status);
  return status.st_nlink == 0;
}

// Removes the entries that were used longest ago, beyond the limits. Other runs may be changing any of them.
void trim(const fs::path& cache) {
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache, ignored))
    if (entry.path().extension() == extension) entries.emplace(entry.last_write_time(ignored), entry.path());
  uintmax_t bytes = 0;
  size_t count = 0;
  for (const auto& [used, folder] : entries) {
    for (const fs::directory_entry& file : fs::directory_iterator(folder, ignored))
      if (const uintmax_t size = file.file_size(ignored); !ignored) bytes += size;
    ++count;
    if (count <= max_entries && bytes <= max_bytes) continue;
    const int lock = open_folder(folder);
    if (lock < 0) continue;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) fs::remove_all(folder, ignored);
    close(lock);
  }
}

}  // namespace

CacheEntry::CacheEntry(const Words& key, Words outputs) : outputs_(std::move(outputs)) {
  std::string text;
  for (const std::string& word : key) text.append(word) += '\0';
  folder_ = cache_folder() / (hash(text) + extension);
  lock_ = lock_folder(folder_);
  // Another run may have trimmed the folder away before this one had locked it.
  while (was_removed(lock_)) {
    close(lock_);
    lock_ = lock_folder(folder_);
  }
}

CacheEntry::~CacheEntry() { close(lock_); }

bool CacheEntry::is_generated(const fs::path& file) const {
  const fs::path folder = file.parent_path();
  return folder.extension() == extension && folder.parent_path() == folder_.parent_path();
}

bool CacheEntry::update(const std::function<std::optional<Inputs>()>& build) {
  if (is_fresh()) return true;
  flock(lock_, LOCK_EX);
  if (!is_fresh()) {  // another run may have built it meanwhile
    fs::remove(folder_ / "manifest");
    write_file(folder_ / "manifest.new", "building");
    const fs::file_time_type start = fs::last_write_time(folder_ / "manifest.new");
    const std::optional<Inputs> inputs = build();
    trim(folder_.parent_path());
    if (!inputs) return false;
    inputs_ = *inputs;
    record(start);
  }
  flock(lock_, LOCK_SH);
  return true;
}

bool CacheEntry::is_fresh() {
  const std::optional<std::string> manifest = read_file(folder_ / "manifest");
  if (!manifest) return false;
  inputs_.clear();
  std::istringstream lines(*manifest);
  std::string recorded;
  if (!std::getline(lines, recorded) || recorded != stamps_of_outputs()) return false;
  std::string path;
  for (int by = 0; lines >> by >> std::quoted(recorded) >> std::quoted(path);) {
    const Input input = {path, static_cast<Input::By>(by)};
    if (fingerprint(input) != recorded) return false;
    inputs_.insert(inputs_.end(), input);
  }
  return lines.eof() && !inputs_.empty();
}

std::string CacheEntry::stamps_of_outputs() const {
  std::string stamps;
  for (const std::string& name : outputs_) stamps.append(stamp(folder_ / name)) += ' ';
  return stamps;
}

void CacheEntry::record(fs::file_time_type build_start) const {
  std::ostringstream lines;
  lines << stamps_of_outputs() << '\n';
  for (const Input& input : inputs_) {
    lines << static_cast<int>(input.by) << ' ' << std::quoted(fingerprint(input)) << ' ' << std::quoted(input.path)
          << '\n';
    std::error_code gone;
    if (input.by == Input::By::location && !fs::is_regular_file(input.path, gone)) continue;
    // A header saved during the build may not be the one that was compiled, so the result serves this run alone.
    const fs::file_time_type saved = fs::last_write_time(input.path, gone);
    const bool saved_during_build = saved > build_start && saved <= fs::file_time_type::clock::now();
    if (gone || saved_during_build) return;
  }
  write_file(folder_ / "manifest.new", lines.str());
  fs::rename(folder_ / "manifest.new", folder_ / "manifest");
}

}  // namespace inlay::tool
