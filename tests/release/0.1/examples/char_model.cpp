// Trains a small transformer to write the lines of a text file, a character at a time, then prints a sample.
//
//   char_model [TEXT]
//
// With no file, it learns from sums written out in words.
#include <inlay/inlay.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "transformer.h"

using namespace inlay;
using std::string;

namespace {

constexpr int64_t context = 64, batch_size = 32, steps = 1000;
constexpr size_t most_bytes = size_t{8} << 20;  // more than training has time to see
constexpr int32_t line_break = 0, padding = -100;

string read_text(const string& path) {
  std::ifstream file(path, std::ios::binary);
  string text(most_bytes, '\0');
  file.read(text.data(), most_bytes);
  if (!file.is_open() || file.bad()) throw FileError("cannot read " + path);
  text.resize(file.gcount());
  if (text.find('\0') != string::npos) throw FileError(path + " is binary or UTF-16; save it as UTF-8 text");
  if (text.size() == most_bytes) std::cout << "using the first " << (most_bytes >> 20) << " MiB of " << path << '\n';
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;  // a byte order mark
}

string in_words(int n) {
  static const char* const small[] = {"zero",     "one",     "two",     "three",     "four",     "five",    "six",
                                      "seven",    "eight",   "nine",    "ten",       "eleven",   "twelve",  "thirteen",
                                      "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
  static const char* const tens[] = {"twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"};
  if (n < 20) return small[n];
  return n % 10 == 0 ? tens[n / 10 - 2] : string(tens[n / 10 - 2]).append("-").append(small[n % 10]);
}

string sums_in_words() {
  string text;
  for (int a = 0; a < 50; ++a)
    for (int b = 0; b < 50; ++b) text += in_words(a) + " plus " + in_words(b) + " is " + in_words(a + b) + ".\n";
  return text;
}

// The lines of a text as numbers, end to end, with a line_break on both sides of each.
struct Corpus {
  explicit Corpus(const string& text) {
    std::map<string, int32_t> id_of;
    for (size_t at = 0, next = 1; at < text.size(); at = next++) {
      while (next < text.size() && (text[next] & 0xC0) == 0x80) ++next;  // the later bytes of a UTF-8 character
      const string character = text.substr(at, next - at);
      if (character == "\n" || character == "\r") {
        end_line();
        continue;
      }
      const auto [entry, is_new] = id_of.try_emplace(character, characters.size());
      if (is_new) characters.push_back(character);
      ids.push_back(entry->second);
      if (std::ssize(ids) - breaks.back() == context) end_line();  // a long line is cut into several
    }
    end_line();
  }

  void end_line() {
    if (ids.back() == line_break) return;
    breaks.push_back(std::ssize(ids));
    ids.push_back(line_break);
  }

  std::vector<string> characters = {"\n"};
  std::vector<int32_t> ids = {line_break};
  std::vector<int64_t> breaks = {0};  // where they are in `ids`
};

// The loss of a model that knows only how common each character is.
double unigram_entropy(const Tensor& ids, int64_t vocabulary) {
  const Tensor shares = zeros({vocabulary}, {.dtype = float64}).index_put_(ids, 1, true) / ids.numel();
  return -(shares * log(shares)).sum().item<double>();
}

struct Batch {
  Tensor inputs, targets;
};

// Random lines, padded to the longest.
Batch draw_batch(const Tensor& ids, const Tensor& breaks) {
  const Tensor lines = randint(0, breaks.size(0) - 1, {batch_size, 1});
  const Tensor starts = breaks[lines], ends = breaks[lines + 1];
  const Tensor places = starts + arange((ends - starts).max().item<int64_t>());
  const Tensor targets = ids[minimum(places + 1, ends)];
  targets[places >= ends] = padding;
  return {ids[minimum(places, ends)], targets};
}

// A terminal gets one line that fills up, and a log gets ten.
void show_progress(int64_t step, double loss) {
  const bool live = isatty(STDOUT_FILENO) != 0;
  if (step % (live ? 5 : steps / 10) != 0) return;
  const string bar(40 * step / steps, '#');
  std::printf("[%-40s] %3d%%  loss %.3f%s", bar.c_str(), static_cast<int>(100 * step / steps), loss,
              live && step < steps ? "\r" : "\n");
  std::fflush(stdout);
}

string sample_line(const Transformer& model, const std::vector<string>& characters) {
  const NoGrad no_grad;
  std::vector<int64_t> ids = {line_break};
  string line;
  do {
    const Tensor logits = model.logits(tensor(ids)[None])[{0, -1}];
    // With Gumbel noise added, the largest logit is a draw from their softmax.
    ids.push_back((logits - log(-log(rand_like(logits)))).argmax().item<int64_t>());
    if (ids.back() != line_break) line += characters[ids.back()];
  } while (ids.back() != line_break && std::ssize(ids) < context);
  return line;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "usage: char_model [TEXT]\n";
    return 2;
  }
  const Corpus corpus(argc == 2 ? read_text(argv[1]) : sums_in_words());
  if (corpus.breaks.size() < 2) throw FileError(string(argv[1]) + " has no text to learn from");
  const Tensor ids = tensor(corpus.ids), breaks = tensor(corpus.breaks);
  const int64_t vocabulary = std::ssize(corpus.characters);
  const double entropy = unigram_entropy(ids["1:"], vocabulary);
  std::printf("%zu lines, %zu different characters, unigram entropy %.3f\n", corpus.breaks.size() - 1,
              corpus.characters.size(), entropy);

  const Transformer model({.vocabulary = vocabulary, .context = context});
  AdamW optimizer(model.parameters(), {.beta2 = 0.95});
  double recent_loss = 0;
  for (int64_t step = 1; step <= steps; ++step) {
    const double progress = static_cast<double>(step) / steps;
    optimizer.options().lr = 0.01 * std::min(20 * progress, 1.05 - progress);  // up quickly, then down
    const auto [inputs, targets] = draw_batch(ids, breaks);
    const Tensor loss = model.loss(inputs, targets);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    recent_loss += (loss.item<double>() - recent_loss) / static_cast<double>(std::min<int64_t>(step, 20));
    show_progress(step, recent_loss);
  }

  std::printf("final loss %.3f, against %.3f for character frequencies alone\n\n", recent_loss, entropy);
  for (int line = 0; line < 8; ++line) std::cout << sample_line(model, corpus.characters) << '\n';
} catch (const std::exception& error) {
  std::cerr << "char_model: " << error.what() << '\n';
  return 1;
}
