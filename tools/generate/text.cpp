#include "text.h"

#include <algorithm>
#include <cctype>

namespace generate {
namespace {

constexpr size_t width = 120;

}  // namespace

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

Lines split(const std::string& text, const std::string& separator) {
  Lines parts = {""};
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '{') ++depth;
    if (text[at] == ')' || text[at] == '}') --depth;
    if (depth == 0 && text.compare(at, separator.size(), separator) == 0) {
      parts.emplace_back();
      at += separator.size() - 1;
    } else {
      parts.back() += text[at];
    }
  }
  for (std::string& part : parts) part = trimmed(part);
  std::erase(parts, "");
  return parts;
}

std::string joined(const Lines& items, const std::string& separator) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : separator) + item;
  return text;
}

bool mentions(const std::string& code, const std::string& name) {
  std::string words = code;
  std::ranges::replace_if(
      words, [](char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
  return std::ranges::count(split(words, " "), name) > 0;
}

std::string paragraph(const std::string& prefix, const std::string& text) {
  std::string done;
  std::string line = prefix;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(' ', start), text.size());
    if (line.size() + 1 + end - start > width) done += std::exchange(line, prefix) + "\n";
    line += " " + text.substr(start, end - start);
    start = end + 1;
  }
  return text.empty() ? "" : done + line + "\n";
}

std::string wrapped(const std::string& start, const Lines& items, const std::string& end) {
  const size_t indent = std::min<size_t>(start.size(), 48);
  std::string done;
  std::string line = start;
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string item = items[i] + (i + 1 < items.size() ? "," : end);
    if (i > 0 && line.size() + 1 + item.size() > width) {
      done += std::exchange(line, std::string(indent, ' ')) + "\n";
    } else if (i > 0) {
      line += " ";
    }
    line += item;
  }
  return done + line + (items.empty() ? end : "") + "\n";
}

}  // namespace generate
