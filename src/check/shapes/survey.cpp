#include "check/shapes/survey.h"

#include <algorithm>
#include <random>
#include <set>

namespace inlay::shapes {
namespace {

// Ops change their shapes evenly with a size, so a sparse line and `sharpen` find all that they do. Code that reads a
// size can do anything at any, so it is tried at many more; but not at those that overflow an int.
constexpr int64_t every_size_up_to = 40;
constexpr int64_t every_read_size_up_to = 2100;
constexpr int64_t steps_for_those = 1'000'000;
constexpr int64_t largest_size = int64_t{1} << 40;
constexpr int64_t largest_read_size = INT32_MAX;

Point moved(const Subject& subject, size_t place, int64_t size) {
  Point point = subject.base();
  point[place] = size;
  return point;
}

std::set<int64_t> ladder_up_to(int64_t largest) {
  std::set<int64_t> sizes = {largest};
  for (int64_t power = 32; power < largest; power *= 2) sizes.insert({power, power + power / 2 + 1});
  for (int64_t power = 100; power < largest; power *= 10) sizes.insert(power);
  return sizes;
}

// The sizes that scattered points draw from.
struct Pool {
  std::vector<int64_t> small;   // that work, near the least that does
  std::vector<int64_t> varied;  // of every magnitude
};

Pool survey_line(Subject& subject, size_t place) {
  const Trial& at_base = subject.trial_at(subject.base());
  // A function that loops over a size, or fills a vector of that size, must not be given a billion.
  const double slow = 0.01 + 20 * at_base.seconds;
  Pool pool;
  const auto try_size = [&](int64_t size) -> const Trial& {
    const Trial& trial = subject.trial_at(moved(subject, place, size));
    if (trial.end == at_base.end && std::ssize(pool.small) < every_size_up_to) pool.small.push_back(size);
    return trial;
  };

  int64_t steps = 0;
  for (int64_t size = 1; size <= every_read_size_up_to; ++size) {
    if (size > every_size_up_to && (!at_base.reads_sizes || steps > steps_for_those)) break;
    steps += try_size(size).steps;
  }
  int slow_ones = 0;  // one may be the machine's doing
  for (const int64_t size : ladder_up_to(at_base.reads_sizes ? largest_read_size : largest_size)) {
    slow_ones = try_size(size).seconds > slow ? slow_ones + 1 : 0;
    if (slow_ones == 2) break;
    pool.varied.push_back(size);
  }
  if (pool.small.empty()) pool.small = {subject.base()[place]};
  // Two such sizes at once might take the square of that time.
  if (slow_ones == 2) std::erase_if(pool.varied, [](int64_t size) { return size > 4 * every_size_up_to; });
  if (pool.varied.empty()) pool.varied = pool.small;
  return pool;
}

void scatter(Subject& subject, const std::vector<Pool>& pools) {
  const std::vector<size_t> places = subject.places();
  std::mt19937_64 random(0);  // the same on every run
  const auto one_of = [&](const auto& list, size_t among = SIZE_MAX) {
    return list[random() % std::min(among, list.size())];
  };
  constexpr size_t tiny = 3;
  constexpr size_t moderate = 14;  // the ladder's sizes up to about 2,000
  for (size_t round = 0; round < 16 + 8 * places.size(); ++round) {
    const auto drawn = [&](const auto& draw) {
      Point point = subject.base();
      for (const size_t place : places) point[place] = draw(pools[place]);
      return point;
    };
    const Point small = drawn([&](const Pool& pool) { return one_of(pool.small); });
    subject.trial_at(small);
    subject.trial_at(drawn([&](const Pool& pool) { return one_of(pool.small, tiny); }));
    subject.trial_at(drawn([&](const Pool& pool) { return one_of(pool.varied, moderate) + one_of(pool.small); }));

    const size_t first = one_of(places);
    const size_t second = one_of(places);
    Point pair = small;
    pair[second] = pair[first];
    subject.trial_at(pair);
    pair[first] = one_of(pools[first].varied);
    subject.trial_at(pair);
    pair[second] = one_of(pools[second].varied) - static_cast<int64_t>(round % 4);
    if (pair[second] > 0) subject.trial_at(pair);
    subject.trial_at(drawn([&, size = small[first]](const Pool&) { return size; }));
  }
}

// Code may single out a square of one size, such as 224 by 224, which is on no line.
void survey_diagonal(Subject& subject) {
  if (subject.given_names() < 2 || !subject.trial_at(subject.base()).reads_sizes) return;
  int64_t steps = 0;
  for (int64_t size = 1; size <= every_read_size_up_to && steps <= steps_for_those; ++size) {
    Point point = subject.base();
    std::fill_n(point.begin(), subject.given_names(), size);
    const Trial& trial = subject.trial_at(point);
    if (trial.seconds > 0.01 + 20 * subject.trial_at(subject.base()).seconds && size > every_size_up_to) break;
    steps += trial.steps;
  }
}

bool is_on_line(const Subject& subject, size_t place, const Point& point) {
  for (size_t other = 0; other < point.size(); ++other) {
    if (other != place && point[other] != subject.base()[other]) return false;
  }
  return true;
}

// Tries sizes from `from` towards `to`, until it has two neighbours of which only the first has the value of `from`.
void bisect(Subject& subject, size_t place, const Column& column, int64_t from, int64_t to) {
  const auto value_at = [&](int64_t size) { return column(subject.trial_at(moved(subject, place, size))); };
  const std::optional<int64_t> kept = value_at(from);
  while (std::abs(to - from) > 1) {
    const int64_t middle = from + (to - from) / 2;
    if (value_at(middle) == kept) {
      from = middle;
    } else {
      to = middle;
    }
  }
}

void find_ends(Subject& subject, size_t place, const Column& column) {
  std::vector<int64_t> sizes;
  for (const auto& [point, trial] : subject.trials()) {
    if (is_on_line(subject, place, point)) sizes.push_back(point[place]);
  }
  const std::vector<OnLine> line = line_of(subject, place, column);
  const auto first = std::ranges::find(sizes, line.front().size);
  const auto last = std::ranges::find(sizes, line.back().size);
  if (first != sizes.begin()) bisect(subject, place, column, *(first - 1), *first);
  if (last + 1 != sizes.end()) bisect(subject, place, column, *(last + 1), *last);
}

// The places in the line whose value differs from the one before.
std::vector<size_t> steps_in(const std::vector<OnLine>& line) {
  std::vector<size_t> steps;
  for (size_t i = 1; i < line.size(); ++i) {
    if (line[i].value != line[i - 1].value) steps.push_back(i);
  }
  return steps;
}

}  // namespace

void survey(Subject& subject) {
  subject.trial_at(subject.base());
  if (subject.places().empty()) return;
  std::vector<Pool> pools(subject.names().size());
  for (const size_t place : subject.places()) pools[place] = survey_line(subject, place);
  scatter(subject, pools);
  survey_diagonal(subject);
}

void sharpen(Subject& subject, const Column& column) {
  for (const size_t place : subject.places()) {
    find_ends(subject, place, column);
    for (const size_t which : {0, 1}) {
      const std::vector<OnLine> line = line_of(subject, place, column);
      const std::vector<size_t> steps = steps_in(line);
      if (which >= steps.size()) break;
      bisect(subject, place, column, line[steps[which] - 1].size, line[steps[which]].size);
      if (which == 0) bisect(subject, place, column, line[steps.back()].size, line[steps.back() - 1].size);
    }
  }
}

std::vector<OnLine> line_of(const Subject& subject, size_t place, const Column& column) {
  std::vector<OnLine> line;
  for (const auto& [point, trial] : subject.trials()) {
    if (!is_on_line(subject, place, point)) continue;
    if (const std::optional<int64_t> value = column(trial)) line.push_back({point[place], *value});
  }
  return line;
}

std::vector<int64_t> sizes_at_steps(const std::vector<OnLine>& line) {
  std::vector<int64_t> sizes;
  for (const size_t step : steps_in(line)) sizes.push_back(line[step].size);
  return sizes;
}

}  // namespace inlay::shapes
