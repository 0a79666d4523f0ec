#include "check/shapes/subject.h"

#include <algorithm>

#include "check/shapes/size_text.h"
#include "tensor/scope.h"

namespace inlay::shapes {
namespace {

Point primes_from(int64_t first, size_t count) {
  const auto is_prime = [](int64_t n) {
    for (int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
      if (n % divisor == 0) return false;
    }
    return true;
  };
  Point primes;
  for (int64_t n = first; primes.size() < count; ++n) {
    if (is_prime(n)) primes.push_back(n);
  }
  return primes;
}

// Ordinary sizes, large ones for a function that needs room, and small ones for one with a limit; each in both orders.
std::vector<Point> candidate_bases(size_t given, size_t fresh) {
  std::vector<Point> points;
  for (const int64_t first : {23, 1009, 2}) {
    Point point = primes_from(first, given + fresh);
    points.push_back(point);
    const auto first_fresh = point.begin() + static_cast<ptrdiff_t>(given);
    std::reverse(point.begin(), first_fresh);
    std::reverse(first_fresh, point.end());
    points.push_back(point);
  }
  return points;
}

}  // namespace

Subject::Subject(const detail::TensorsFunction& f, const std::vector<NamedInput>& inputs) : f_(f), inputs_(inputs) {
  const ValueOfName note = [&](std::string_view name) {
    if (name == "unknown") core::fail(R"(a size cannot be named "unknown")");
    if (std::ranges::count(names_, name) == 0) names_.emplace_back(name);
    return 1;
  };
  for (const NamedInput& input : inputs) evaluate_shape(input.shape, note);
  given_names_ = names_.size();
  names_.resize(given_names_ + most_fresh_names);
}

std::vector<size_t> Subject::places() const {
  std::vector<size_t> named;
  for (size_t place = 0; place < names_.size(); ++place) {
    if (!names_[place].empty()) named.push_back(place);
  }
  return named;
}

int64_t Subject::value_of(std::string_view name, const Point& point) const {
  return point.at(std::ranges::find(names_, name) - names_.begin());
}

std::string Subject::describe(const Point& point) const {
  std::string text;
  for (const size_t place : places())
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", names_[place], point[place]);
  return text;
}

size_t Subject::representative(size_t fresh) const {
  while (ties_.contains(fresh)) fresh = ties_.at(fresh);
  return fresh;
}

Trial Subject::run(const Point& point) const {
  std::vector<Form> forms;
  for (const NamedInput& input : inputs_) {
    forms.push_back({{}, input.dtype});
    const ValueOfName at_point = [&](std::string_view name) { return value_of(name, point); };
    for (const std::optional<int64_t> size : evaluate_shape(input.shape, at_point)) {
      if (!size || *size < 0) return {.message = input.shape + " has a size that is negative or out of range"};
      forms.back().shape.push_back(*size);
    }
  }
  // A fresh size with no name differs from point to point, so that no formula fits what depends on it.
  const auto fresh_size = [&](size_t asked) -> int64_t {
    const size_t fresh = representative(asked);
    const size_t place = given_names_ + fresh;
    const bool is_named = fresh < most_fresh_names && (base_.empty() || !names_[place].empty());
    if (is_named) return point[place];
    uint64_t mixed = 0;
    for (const int64_t size : point) mixed = mixed * 31 + size;
    return static_cast<int64_t>(64 + fresh + mixed % 61);
  };
  return run_trial(f_, forms, fresh_size);
}

const Trial& Subject::trial_at(const Point& point) {
  auto found = trials_.find(point);
  if (found == trials_.end()) found = trials_.emplace(point, run(point)).first;
  return found->second;
}

// Whether making two of the latest fresh sizes one takes the function further.
bool Subject::tie_a_pair(const Point& point, Trial& failure) {
  const size_t oldest = failure.fresh_sizes - std::min(failure.fresh_sizes, most_fresh_names);
  for (size_t later = failure.fresh_sizes; later-- > oldest;) {
    for (size_t earlier = later; earlier-- > oldest;) {
      const size_t first = std::min(representative(earlier), representative(later));
      const size_t second = std::max(representative(earlier), representative(later));
      if (first == second) continue;
      ties_[second] = first;
      Trial tied = run(point);
      if (tied.end != Trial::End::fails || tied.steps > failure.steps) {
        failure = std::move(tied);
        return true;
      }
      ties_.erase(second);
    }
  }
  return false;
}

Trial Subject::run_with_ties(const Point& point) {
  Trial trial = run(point);
  while (trial.end == Trial::End::fails) {
    if (!tie_a_pair(point, trial)) break;
  }
  return trial;
}

// A function that works at a size, but at neither of its neighbours, works by chance.
std::optional<Point> Subject::failure_beside(const Point& point) const {
  for (size_t place = 0; place < given_names_; ++place) {
    Point above = point;
    Point below = point;
    ++above[place];
    --below[place];
    const auto fails_at = [&](const Point& beside) { return run(beside).end == Trial::End::fails; };
    if (fails_at(above) && (below[place] == 1 || fails_at(below))) return above;
  }
  return {};
}

// For a function that needs much room, as one with a long window does.
std::optional<Point> Subject::working_large_point() const {
  constexpr double slow_seconds = 0.01;  // then it loops over a size, and must not be given more
  for (const int64_t first : {4099, 70'001, 2'000'003}) {
    const Point point = primes_from(first, names_.size());
    const Trial trial = run(point);
    if (trial.end == Trial::End::works && !failure_beside(point)) return point;
    if (trial.seconds > slow_seconds) break;
  }
  return {};
}

void Subject::choose_base() {
  Point best;
  int64_t furthest = -1;
  std::map<size_t, size_t> best_ties;
  const auto is_good = [&](Point point, const Trial& trial) {
    int64_t steps = trial.steps;
    bool fails = trial.end == Trial::End::fails || trial.end == Trial::End::has_no_inputs;
    if (const auto beside = trial.end == Trial::End::works ? failure_beside(point) : std::nullopt) {
      point = *beside;
      steps = run(point).steps;
      fails = true;
    }
    if (trial.end == Trial::End::has_no_inputs) steps = -1;
    if (fails && steps <= furthest && !best.empty()) return false;
    best = std::move(point);
    best_ties = ties_;
    furthest = steps;
    return !fails;
  };
  const auto is_good_as_it_is = [&](const Point& point) { return is_good(point, run(point)); };
  const auto is_good_with_ties = [&](const Point& point) {
    ties_.clear();
    return is_good(point, run_with_ties(point));
  };

  const std::vector<Point> candidates = candidate_bases(given_names_, most_fresh_names);
  const bool is_found =
      std::ranges::any_of(candidates, is_good_as_it_is) || std::ranges::any_of(candidates, is_good_with_ties);
  if (!is_found) {
    ties_.clear();
    if (const std::optional<Point> large = working_large_point()) {
      best = *large;
      best_ties.clear();
    }
  }
  ties_ = best_ties;
  name_fresh_sizes(run(best).fresh_sizes);
  base_ = best;
}

void Subject::name_fresh_sizes(size_t count) {
  int number = 0;
  for (size_t fresh = 0; fresh < std::min(count, most_fresh_names); ++fresh) {
    if (ties_.contains(fresh)) continue;
    std::string name;
    do {
      name = fmt::format("count{}", ++number);
    } while (std::ranges::count(names_, name) > 0);
    names_[given_names_ + fresh] = name;
  }
}

}  // namespace inlay::shapes
