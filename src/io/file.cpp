#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <random>
#include <system_error>

#include "io/permissions.h"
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

// As in a copy of a folder of Hugging Face's cache, whose files are links to another folder.
void require_no_dangling_link(const std::string& path) {
  std::error_code error;
  if (std::filesystem::status(path, error).type() != std::filesystem::file_type::not_found) return;
  const std::filesystem::path target = std::filesystem::read_symlink(path, error);
  if (!error)
    refuse("it is a link to {}, which does not exist; download it again, or copy its folder with cp -rL",
           excerpt(target.native()));
}

std::filesystem::path folder_of(const std::filesystem::path& file) { return file.parent_path() / "."; }

std::filesystem::path new_name_beside(const std::filesystem::path& file) {
  std::random_device random;
  return file.parent_path() / fmt::format(".inlay-{:08x}{:08x}.tmp", random(), random());
}

// Until then a power cut could undo a rename. Some file systems cannot, and a folder may be closed to reading.
void sync_folder(const std::filesystem::path& folder) {
  Descriptor opened;
  if (opened.try_open(folder, O_RDONLY | O_DIRECTORY) && fsync(opened.get()) != 0 && errno != EINVAL)
    refuse_system("flush its folder to disk");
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

bool Descriptor::try_open(const std::filesystem::path& path, int flags, mode_t mode) {
  number_ = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  return number_ >= 0;
}

void Descriptor::open(const std::filesystem::path& path, int flags, const char* purpose) {
  if (!try_open(path, flags)) refuse_system(purpose);
}

void Descriptor::share(int number, const char* purpose) {
  number_ = fcntl(number, F_DUPFD_CLOEXEC, 0);
  if (number_ < 0) refuse_system(purpose);
}

InputFile::InputFile(const std::string& path) {
  require_no_dangling_link(path);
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
  open_draft(exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);  // whoever opened it now could read it later
  if (exists && !copy_permissions(target_, old, file_.get())) {
    const int cause = errno;
    if (!draft_.empty()) unlink(draft_.c_str());
    refuse("cannot give the new file the ACL of the old one: {}", std::generic_category().message(cause));
  }
}

// A file with no name vanishes if the process is killed. It can be given one only through /proc.
void OutputFile::open_draft(mode_t mode) {
  has_draft_ = true;
  if (access("/proc/self/fd", X_OK) == 0 && file_.try_open(folder_of(target_), O_WRONLY | O_TMPFILE, mode)) return;
  draft_ = new_name_beside(target_);
  if (!file_.try_open(draft_, O_WRONLY | O_CREAT | O_EXCL, mode)) refuse_system("create a file in its folder");
}

const std::filesystem::path& OutputFile::draft() {
  if (!has_draft_ || !draft_.empty()) return draft_;
  const std::filesystem::path name = new_name_beside(target_);
  const std::string unnamed = fmt::format("/proc/self/fd/{}", file_.get());
  if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
    refuse_system("create a file in its folder");
  draft_ = name;
  return draft_;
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
  if (!has_draft_) return;
  // A full disk may show only at fsync; and without it a power cut could keep the new name but not the new data.
  if (fsync(file_.get()) != 0 || rename(draft().c_str(), target_.c_str()) != 0) refuse_system("write it");
  draft_.clear();
  has_draft_ = false;
  sync_folder(folder_of(target_));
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
