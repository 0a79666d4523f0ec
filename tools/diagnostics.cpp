#include "diagnostics.h"

#include <algorithm>
#include <numeric>
#include <sstream>
#include <vector>

namespace inlay::tool {
namespace {

constexpr int max_errors = 3;
constexpr int max_notes = 2;

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }
bool is_error(const std::string& message) { return has(message.substr(0, message.find('\n')), " error: "); }
bool is_note(const std::string& message) { return has(message.substr(0, message.find('\n')), " note: "); }

// Each message with the source lines that it quotes: g++ indents them, and clang puts a caret under one.
std::vector<std::string> split_messages(const std::string& text) {
  std::vector<std::string> messages;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) {
    const bool starts = !line.starts_with(' ') && (has(line, ": ") || line.starts_with("In file included"));
    if (starts || messages.empty()) messages.emplace_back();
    messages.back().append(line) += '\n';
  }
  return messages;
}

// What to write instead, given an error and its notes; null if it is none of the usual slips.
const char* remedy(const std::string& error) {
  if (has(error, "comma-subscript"))
    return "write t[{i, j}]; before C++23, t[i, j] is the comma operator and means t[j]";
  if (!has(error, "inlay/tensor.h") || !has(error.substr(0, error.find('\n')), "deleted")) return nullptr;
  if (has(error, "operator[]")) return "an index is an integer: write t[int64_t(x)]";
  if (has(error, "operator bool"))
    return "a tensor is not a bool: write t.item<bool>(), t.any().item<bool>(), t.all().item<bool>() or t.defined()";
  return nullptr;
}

using Message = std::vector<std::string>::const_iterator;

// The end of a message's notes. An error's run up to the next error or warning, with the lines that say where they are.
Message end_of_notes(Message first, Message end) {
  Message last = first + 1;
  if (!is_error(*first)) return last;
  while (last != end && !is_error(*last) && !has(*last, " warning: ")) ++last;
  while (last - first > 1 && !is_note(last[-1])) --last;
  return last;
}

}  // namespace

std::string shortened(const std::string& messages, const std::string& log) {
  const std::vector<std::string> all = split_messages(messages);
  std::string text;
  int errors = 0;
  bool cut = false;
  for (auto first = all.begin(); first != all.end();) {
    if (is_error(*first)) ++errors;
    if (errors > max_errors) {
      cut = true;
      break;
    }
    const auto last = end_of_notes(first, all.end());
    const std::string whole = std::accumulate(first, last, std::string());
    const char* advice = is_error(*first) ? remedy(whole) : nullptr;
    if (advice != nullptr) {
      text += *first + "note: " + advice + '\n';
    } else if (std::count_if(first, last, is_note) > max_notes) {
      text += *first;
      cut = true;
    } else {
      text += whole;
    }
    first = last;
  }
  if (cut) text += "inlay: the compiler's whole output is in " + log + '\n';
  return text;
}

}  // namespace inlay::tool
