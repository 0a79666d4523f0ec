// Reading and replacing files.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "io/source.h"

namespace inlay::io {

// Runs `work` as the op `op`, and names the file in any refusal.
void with_file(const char* op, const std::string& path, Caller caller, const std::function<void()>& work);

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  // `mode` is that of a file that it creates.
  bool try_open(const std::filesystem::path& path, int flags, mode_t mode = 0666);
  // Refuses with the system's reason if the file does not open.
  void open(const std::filesystem::path& path, int flags, const char* purpose);
  // Another descriptor for a file that is open already, with the same position in it.
  void share(int number, const char* purpose);
  int get() const { return number_; }

 private:
  int number_ = -1;
};

class InputFile : public Source {
 public:
  explicit InputFile(const std::string& path);

 private:
  Descriptor file_;
};

// Writes beside the target, and takes its place only on commit(), so that a save that fails leaves the old file whole.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();
  // Gives the file that is being written a name, unless it has one; empty if it is the target itself, as a pipe is.
  const std::filesystem::path& draft();

 private:
  void open_draft(mode_t mode);

  std::filesystem::path target_;
  bool has_draft_ = false;  // a pipe, a device or an open file is written directly
  std::filesystem::path draft_;
  Descriptor file_;
};

// Writes ranges of a file that exists, beside other processes that write other ranges.
class PatchedFile {
 public:
  PatchedFile(const std::filesystem::path& path, const char* purpose);

  void write_at(int64_t offset, std::string_view bytes);
  void flush();

 private:
  Descriptor file_;
};

void save_text(const char* op, const std::string& path, std::string_view text, Caller caller);

}  // namespace inlay::io
