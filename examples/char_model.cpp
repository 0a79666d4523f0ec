// Trains a small transformer to write the lines of a text file, a character at a time, then prints a sample.
//
//   char_model [TEXT [RUN.safetensors]]
//
// With no file, it learns from sums written out in words. With a second, it saves its run there, and resumes from it.
// Under mpirun or `inlay run -n`, each rank takes a share of every batch.
#include <inlay/all.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "transformer.h"

using namespace inlay;
using std::string;

namespace {

constexpr int64_t context = 64;
constexpr int64_t batch_size = 32;
constexpr int64_t steps = 1000;
constexpr size_t most_bytes = size_t{8} << 20;  // more than training has time to see
constexpr int32_t line_break = 0;
constexpr int32_t padding = -100;

bool is_first_rank() { return dist::world().rank() == 0; }

string read_text(const string& path) {
  std::ifstream file(path, std::ios::binary);
  string text(most_bytes, '\0');
  file.read(text.data(), most_bytes);
  if (!file.is_open() || file.bad()) throw FileError("cannot read " + path);
  text.resize(file.gcount());
  if (text.find('\0') != string::npos) throw FileError(path + " is binary or UTF-16; save it as UTF-8 text");
  if (text.size() == most_bytes && is_first_rank())
    std::cout << "using the first " << (most_bytes >> 20) << " MiB of " << path << '\n';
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
double unigram_entropy(const Tensor& ids) {
  const Tensor shares = ids.bincount().to(float64) / ids.numel();
  return -(shares * log(shares)).sum().item<double>();
}

struct Batch {
  Tensor inputs, targets;
};

// These lines, padded to the longest.
Batch batch_of(const Tensor& lines, const Tensor& ids, const Tensor& breaks) {
  const Tensor starts = breaks[lines].unsqueeze(1);
  const Tensor ends = breaks[lines + 1].unsqueeze(1);
  const Tensor places = starts + arange((ends - starts).max().item<int64_t>());
  const Tensor targets = ids[minimum(places + 1, ends)];
  targets[places >= ends] = padding;
  return {ids[minimum(places, ends)], targets};
}

// This rank's share of the batch, weighted so that the mean over the ranks is the loss of the whole batch.
Tensor own_loss(const transformer::Model& model, const Batch& batch) {
  const Tensor logits = model(dist::shard(batch.inputs).local());
  const Tensor targets = dist::shard(batch.targets).local();
  const Tensor total = cross_entropy(logits.flatten(0, 1), targets.flatten(), {.reduction = LossReduction::sum});
  return total * dist::world().size() / (batch.targets != padding).sum();
}

// Gives the mean loss of the last steps, or NaN if the saved run had ended.
double train(transformer::Model& model, const Tensor& ids, const Tensor& breaks, const string& saved) {
  const dist::DataParallel parallel(model);
  AdamW optimizer(model.parameters(), {.lr = 0.01, .beta2 = 0.95});
  nn::Schedule schedule(optimizer, nn::linear_decay(steps, steps / 20, 0.05));
  nn::Batches lines(breaks.size(0) - 1, batch_size);
  const nn::Run run = {model, optimizer, &schedule, &lines};
  const int64_t first = std::filesystem::exists(saved) ? dist::load_run(saved, run) : 0;

  std::optional<nn::Progress> progress;
  if (is_first_rank()) progress.emplace(steps);
  double recent_loss = first < steps ? 0 : NAN;
  for (int64_t step = first + 1; step <= steps; ++step) {
    const Tensor loss = own_loss(model, batch_of(lines.next(), ids, breaks));
    optimizer.zero_grad();
    loss.backward();
    nn::clip_grad_norm_(model.parameters(), 1);
    optimizer.step();
    schedule.step(optimizer);
    const double mean_loss = dist::all_reduce(loss.detach()).item<double>() / dist::world().size();
    recent_loss += (mean_loss - recent_loss) / static_cast<double>(std::min<int64_t>(step - first, 20));
    if (progress) progress->show(step, recent_loss);
    if (!saved.empty() && step % 100 == 0) dist::save_run(saved, run, step);
  }
  return recent_loss;
}

string sample_line(const transformer::Model& model, const std::vector<string>& characters) {
  const NoGrad no_grad;
  std::vector<int64_t> ids = {line_break};
  string line;
  do {
    ids.push_back(model(tensor(ids)[None])[{0, -1}].softmax().multinomial(1).item<int64_t>());
    if (ids.back() != line_break) line += characters[ids.back()];
  } while (ids.back() != line_break && std::ssize(ids) < context);
  return line;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only on several ranks, and on purpose
int main(int argc, char** argv) try {
  if (argc > 3 || (argc > 1 && argv[1][0] == '-')) {
    std::cerr << "usage: char_model [TEXT [RUN.safetensors]]\n";
    return 2;
  }
  const Corpus corpus(argc > 1 ? read_text(argv[1]) : sums_in_words());
  if (corpus.breaks.size() < 2) throw FileError(string(argv[1]) + " has no text to learn from");
  const Tensor ids = tensor(corpus.ids);
  const Tensor breaks = tensor(corpus.breaks);
  const int64_t vocabulary = std::ssize(corpus.characters);
  const double entropy = unigram_entropy(ids["1:"]);
  if (is_first_rank())
    std::printf("%zu lines, %zu different characters, unigram entropy %.3f\n", corpus.breaks.size() - 1,
                corpus.characters.size(), entropy);

  transformer::Model model({.vocabulary = vocabulary, .context = context});
  const double loss = train(model, ids, breaks, argc > 2 ? argv[2] : "");
  if (!is_first_rank()) return 0;
  if (!std::isnan(loss))
    std::printf("final loss %.3f, against %.3f for character frequencies alone\n\n", loss, entropy);
  for (int line = 0; line < 8; ++line) std::cout << sample_line(model, corpus.characters) << '\n';
} catch (const std::exception& error) {
  if (dist::world().size() > 1) throw;  // which ends the whole job, with one message
  std::cerr << "char_model: " << error.what() << '\n';
  return 1;
}
