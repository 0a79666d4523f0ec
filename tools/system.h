// Files and processes, as the inlay command needs them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace inlay::tool {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// The value of an environment variable; empty if it is not set.
std::string environment(const char* name);
Words split_words(const std::string& text);
Words joined(std::initializer_list<Words> lists);

// Nothing if the file cannot be read, and then errno says why.
std::optional<std::string> read_file(const fs::path& path);
void write_file(const fs::path& path, const std::string& text);
// Text that changes when the file does, found without reading it; empty if there is no such file.
std::string stamp(const fs::path& path);

// Where the shell would find a program; empty if nowhere.
fs::path find_program(const std::string& name);
// Runs a command with no input and its output, untranslated, in `log`, and says whether it succeeded.
bool run_logged(const Words& command, const fs::path& log);
// Replaces this process.
[[noreturn]] void execute(const fs::path& program, const Words& arguments);

// A folder of this installation, given relative to the one that holds the command.
fs::path installed(const char* relative);

}  // namespace inlay::tool
