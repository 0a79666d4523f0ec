// Writes everything that follows from the op table.
// usage: inlay_generate FOLDER TABLE_FILE...
#include <fstream>
#include <sstream>

#include "outputs.h"

namespace {

// A file that would not change keeps its time, so that nothing is compiled again for it.
void write_if_different(const std::filesystem::path& path, const std::string& text) {
  std::ostringstream old;
  old << std::ifstream(path).rdbuf();
  if (old.str() == text) return;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream out(path);
  if (!(out << text).flush()) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace

int main(int count, char** words) try {
  using namespace generate;
  if (count < 3) throw std::runtime_error("usage: inlay_generate FOLDER TABLE_FILE...");
  Table table;
  for (int i = 2; i < count; ++i) table.push_back(read_subject(words[i]));
  Files files;
  for (const auto add : {add_headers, add_entry_points, add_bodies, add_sharded, add_python_bindings, add_python_stubs,
                         add_reference, add_test_rows})
    add(files, table);
  for (const auto& [path, text] : files) write_if_different(std::filesystem::path(words[1]) / path, text);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "inlay_generate: {}\n", error.what());
  return 1;
}
