#include "check/shapes/mismatch.h"

#include <cctype>
#include <charconv>

#include "check/shapes/fitting.h"

namespace inlay::shapes {
namespace {

// A message as its numbers, and the words before, between and after them.
struct Wording {
  explicit Wording(const std::string& message) {
    const char* end = message.data() + message.size();
    for (const char* at = message.data(); at != end;) {
      const bool continues_a_word = at != message.data() && std::isalnum(static_cast<unsigned char>(at[-1])) != 0;
      int64_t number = 0;
      const auto [after, error] = std::from_chars(at, end, number);
      if (continues_a_word || error != std::errc()) {
        words.back() += *at++;
        continue;
      }
      numbers.push_back(number);
      words.emplace_back();
      at = after;
    }
  }

  std::vector<std::string> words = {""};
  std::vector<int64_t> numbers;
};

std::string message_in_names(Subject& subject) {
  const Trial& at_base = subject.trial_at(subject.base());
  const Wording wording(at_base.message);
  std::map<const Trial*, std::vector<int64_t>> numbers_of;  // empty for a trial that ended otherwise
  const auto numbers_in = [&](const Trial& trial) -> const std::vector<int64_t>& {
    const auto [entry, is_new] = numbers_of.try_emplace(&trial);
    if (!is_new || trial.steps != at_base.steps) return entry->second;
    if (const Wording other(trial.message); other.words == wording.words) entry->second = other.numbers;
    return entry->second;
  };

  std::string text = wording.words[0];
  bool has_raw_numbers = false;
  for (size_t i = 0; i < wording.numbers.size(); ++i) {
    const Column column = [&](const Trial& trial) {
      return numbers_in(trial).empty() ? std::nullopt : std::optional(numbers_in(trial)[i]);
    };
    sharpen(subject, column);
    const std::optional<std::string> formula = fit_formula(subject, column);
    if (!formula) has_raw_numbers = true;
    text += formula.value_or(std::to_string(wording.numbers[i])) + wording.words[i + 1];
  }
  return has_raw_numbers ? text + ", where " + subject.describe(subject.base()) : text;
}

}  // namespace

void throw_in_names(Subject& subject) {
  try {
    std::rethrow_exception(subject.trial_at(subject.base()).error);
  } catch (const IndexError&) {
    throw IndexError(message_in_names(subject));
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    throw Error(message_in_names(subject));
  }
}

}  // namespace inlay::shapes
