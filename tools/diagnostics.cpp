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

// As g++ and clang say it, in any style of quotes: "cannot convert 'inlay::Tensor' to 'double'".
bool wants_a_number(const std::string& line) {
  if (!has(line, "cannot convert") && !has(line, "no viable conversion")) return false;
  const size_t middle = line.find(" to ");
  if (middle == std::string::npos || !has(line.substr(0, middle), "Tensor")) return false;
  const std::string wanted = line.substr(middle, line.find(" in ", middle) - middle);
  return has(wanted, "double") || has(wanted, "float") || has(wanted, "int") || has(wanted, "size_t");
}

// What to write instead, given an error and its notes; null if it is none of the usual slips.
const char* remedy(const std::string& error) {
  if (has(error, "comma-subscript"))
    return "write t[{i, j}]; before C++23, t[i, j] is the comma operator and means t[j]";
  if (passes_a_tensor_to_printf(error)) return "printf takes no tensor: write print(t), or pass t.item() for %g";
  const std::string first_line = error.substr(0, error.find('\n'));
  if (wants_a_number(first_line)) return "a tensor is not a number: write t.item(), or t.item<int>() for another type";
  if (!has(error, "inlay/tensor.h") || !has(first_line, "deleted")) return nullptr;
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

bool passes_a_tensor_to_printf(const std::string& messages) {
  std::istringstream in(messages);
  for (std::string line; std::getline(in, line);) {
    const bool is_variadic = has(line, " through ") || has(line, " to variadic ");  // as g++ and clang say it
    if (has(line, "non-trivial") && has(line, "Tensor") && is_variadic) return true;
  }
  return false;
}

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
    const char* advice = is_error(*first) || passes_a_tensor_to_printf(*first) ? remedy(whole) : nullptr;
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
