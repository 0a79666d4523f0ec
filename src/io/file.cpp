#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <random>
#include <system_error>

#include "tensor/scope.h"

namespace inlay::io {
namespace {

[[noreturn]] void refuse_system(const char* purpose) {
  refuse("cannot {}: {}", purpose, std::generic_category().message(errno));
}

// Whether the path is this process's name for a file that it has open, such as /dev/fd/1.
bool names_a_descriptor(const std::filesystem::path& path) {
  std::error_code no_such_folder;
  return std::filesystem::equivalent(path.parent_path(), "/proc/self/fd", no_such_folder);
}

// Where a chain of symbolic links ends: at a file, whether or not it exists, or at a descriptor, as /dev/stdout does.
// The chain must have no loop.
std::filesystem::path link_target(std::filesystem::path path) {
  while (!names_a_descriptor(path)) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

void with_file(const char* op, const std::string& path, Caller caller, const std::function<void()>& work) {
  const core::Scope scope(op, caller, core::untraced);
  try {
    work();
  } catch (const FileError& error) {
    core::fail<FileError>("{}: {}", path, error.what());
  }
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void Descriptor::open(const std::filesystem::path& path, int flags, const char* purpose) {
  number_ = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number_ < 0) refuse_system(purpose);
}

void Descriptor::share(int number, const char* purpose) {
  number_ = fcntl(number, F_DUPFD_CLOEXEC, 0);
  if (number_ < 0) refuse_system(purpose);
}

InputFile::InputFile(const std::string& path) {
  file_.open(path, O_RDONLY | O_NONBLOCK, "open it");  // a pipe with no writer would block the open
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0) refuse_system("open it");
  if (S_ISDIR(status.st_mode)) refuse("it is a directory; name a file inside it");
  if (!S_ISREG(status.st_mode)) refuse("it is a pipe or a device; copy its contents to a file first");
  size = status.st_size;
  read = [this](int64_t offset, int64_t count, void* to) {
    for (int64_t done = 0; done < count;) {
      const ssize_t got =
          TEMP_FAILURE_RETRY(pread(file_.get(), static_cast<char*>(to) + done, count - done, offset + done));
      if (got < 0) refuse_system("read it");
      if (got == 0) refuse("the file was truncated while it was being read");
      done += got;
    }
  };
}

OutputFile::OutputFile(const std::string& path) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) refuse_system("write it");
  target_ = link_target(path);
  if (exists && !S_ISDIR(old.st_mode) && names_a_descriptor(target_)) {
    // It may be a log, so the bytes go after what the program has printed so far.
    std::cout.flush();
    std::ignore = std::fflush(stdout);
    file_.share(std::stoi(target_.filename()), "write it");
    return;
  }
  if (exists && !S_ISREG(old.st_mode)) {
    file_.open(path, O_WRONLY, "write it");
    return;
  }
  // Renaming would replace a read-only file too.
  if (exists && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) refuse_system("write it");
  std::random_device random;
  draft_ = target_.parent_path() / fmt::format(".inlay-{:08x}{:08x}.tmp", random(), random());
  file_.open(draft_, O_WRONLY | O_CREAT | O_EXCL, "create a file in its folder");
  if (!exists) return;
  // As far as this user and this file system allow: only root may give a file away.
  if (fchown(file_.get(), old.st_uid, old.st_gid) != 0) std::ignore = fchown(file_.get(), -1, old.st_gid);
  fchmod(file_.get(), old.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size()));
    if (written < 0) refuse_system("write it");
    bytes.remove_prefix(written);
  }
}

void OutputFile::commit() {
  if (draft_.empty()) return;
  // A full disk may show only at fsync; and without it a power cut could keep the new name but not the new data.
  if (fsync(file_.get()) != 0 || rename(draft_.c_str(), target_.c_str()) != 0) refuse_system("write it");
  draft_.clear();
}

PatchedFile::PatchedFile(const std::filesystem::path& path, const char* purpose) {
  file_.open(path, O_WRONLY, purpose);
}

void PatchedFile::write_at(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(pwrite(file_.get(), bytes.data(), bytes.size(), offset));
    if (written < 0) refuse_system("write it");
    bytes.remove_prefix(written);
    offset += written;
  }
}

void PatchedFile::flush() {
  if (fsync(file_.get()) != 0) refuse_system("write it");
}

void save_text(const char* op, const std::string& path, std::string_view text, Caller caller) {
  with_file(op, path, caller, [&] {
    OutputFile file(path);
    file.write(text);
    file.commit();
  });
}

}  // namespace inlay::io
