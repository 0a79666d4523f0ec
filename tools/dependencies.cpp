#include "dependencies.h"

#include <sstream>

namespace inlay::tool {
namespace {

// The words of a Makefile rule, in which a space or # in a name follows a backslash, and $ is doubled.
Words words_of_rule(const std::string& text) {
  Words words;
  std::string word;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const char next = text[i + 1];
    const bool is_escape = (c == '\\' && (next == ' ' || next == '#')) || (c == '$' && next == '$');
    const bool is_gap = c == ' ' || c == '\n' || (c == '\\' && next == '\n');
    if (is_escape) {
      word += next;
      ++i;
    } else if (!is_gap) {
      word += c;
    } else if (!word.empty()) {
      words.push_back(word);
      word.clear();
    }
  }
  if (!word.empty()) words.push_back(word);
  return words;
}

}  // namespace

Words included_files(const fs::path& rule) {
  const Words words = words_of_rule(read_file(rule).value_or(""));
  constexpr size_t target_and_source = 2;
  if (words.size() <= target_and_source) return {};
  return {words.begin() + target_and_source, words.end()};
}

Words linked_files(const fs::path& rules) {
  Words files;
  std::istringstream lines(read_file(rules).value_or(""));
  // Each file has a line "name:" to itself. lld escapes the name as a compiler does, and the GNU linkers do not.
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with(':')) continue;
    line.pop_back();
    const Words unescaped = words_of_rule(line);
    if (fs::exists(line)) {
      files.push_back(line);
    } else if (unescaped.size() == 1 && fs::exists(unescaped[0])) {
      files.push_back(unescaped[0]);
    }
  }
  return files;
}

}  // namespace inlay::tool
