// A formula is a polynomial in a few atoms. An atom is a name, or a name that is divided and clamped as its line shows,
// or else one of a short list of guesses. Whatever the guess, a formula counts only if its text gives every value.
#include "check/shapes/fitting.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "check/shapes/polynomial.h"
#include "check/shapes/size_text.h"

namespace inlay::shapes {
namespace {

using Atoms = std::vector<Atom>;

// (inner + offset) / divisor
Atom quotient(const Atom& inner, int64_t offset, int64_t divisor) {
  Atom sum = inner;
  if (offset != 0)
    sum = {fmt::format("{} {} {}", inner.text, offset > 0 ? '+' : '-', std::abs(offset)), Atom::Kind::sum};
  if (divisor == 1) return sum;
  const std::string dividend = sum.kind == Atom::Kind::sum ? fmt::format("({})", sum.text) : sum.text;
  return {fmt::format("{} / {}", dividend, divisor), Atom::Kind::quotient};
}

Atom bounded(const char* function, const std::string& a, const std::string& b) {
  return {fmt::format("{}({}, {})", function, a, b)};
}

// An atom that steps where the line does, if those steps are evenly spaced. With `as_factor`, it is shifted so that the
// line is a multiple of it, which turns h * w - 2 * h - 2 * w + 4 into (h - 2) * (w - 2).
Atom staircase(const std::string& name, const std::vector<OnLine>& line, bool as_factor) {
  const std::vector<int64_t> steps = sizes_at_steps(line);
  const bool is_a_branch = steps.size() == 1 && steps[0] > 2;
  if (steps.empty() || is_a_branch) return {name};
  const int64_t width = steps.size() > 1 ? steps[1] - steps[0] : 1;
  int64_t offset = (width - steps[0] % width) % width;
  const auto height_at = [&](int64_t size) { return divide_down(size + offset, width); };

  const auto first_step = std::ranges::find(line, steps[0], &OnLine::size);
  const int64_t rise = first_step->value - (first_step - 1)->value;
  const int64_t shift = first_step->value / rise - height_at(steps[0]);
  const bool can_shift = rise > 0 && first_step->value % rise == 0 && std::abs(shift) < INT64_MAX / 4 / width;
  if (as_factor && can_shift) offset += shift * width;

  Atom atom = quotient({name}, offset, width);
  const int64_t lowest = height_at(steps[0]) - 1;
  const int64_t highest = height_at(steps.back());
  if (height_at(line.front().size) < lowest) atom = bounded("max", atom.text, std::to_string(lowest));
  if (height_at(line.back().size) > highest) atom = bounded("min", atom.text, std::to_string(highest));
  return atom;
}

// What no one line shows: a remainder, and the quotient of a sum or a difference, as with a kernel of named size.
Atoms guesses(const Atoms& names) {
  Atoms atoms;
  const auto add_quotients = [&](const Atom& inner, int64_t largest_divisor) {
    for (int64_t divisor = 2; divisor <= largest_divisor; ++divisor) {
      for (int64_t offset = 0; offset < divisor; ++offset) atoms.push_back(quotient(inner, offset, divisor));
    }
  };
  for (const Atom& a : names) {
    add_quotients(a, 16);
    for (const Atom& b : names) {
      if (&a == &b) continue;
      add_quotients({a.text + " - " + b.text, Atom::Kind::sum}, 4);
      atoms.push_back(bounded("max", a.text + " - " + b.text, "0"));
      if (&a > &b) continue;
      add_quotients({a.text + " + " + b.text, Atom::Kind::sum}, 4);
      add_quotients({a.text + " * " + b.text}, 4);
    }
  }
  return atoms;
}

class Fitter {
 public:
  Fitter(const Subject& subject, const Column& column) : subject_(subject) {
    for (const auto& [point, trial] : subject.trials()) {
      if (const std::optional<int64_t> value = column(trial)) samples_.push_back({&point, *value});
    }
    // Neighbours on a line say much the same, and a wrong guess should fail early.
    std::ranges::shuffle(samples_, std::minstd_rand());
    for (const size_t place : subject.places()) {
      const std::string& name = subject.names()[place];
      const std::vector<OnLine> line = line_of(subject, place, column);
      if (sizes_at_steps(line).empty()) {
        flat_.push_back({name});
        continue;
      }
      names_.push_back({name});
      staircases_.push_back(staircase(name, line, false));
      factors_.push_back(staircase(name, line, true));
    }
  }

  std::optional<Polynomial> fit() const {
    std::optional<Polynomial> best;
    for (const Atoms* atoms : {&names_, &staircases_, &factors_}) {
      if (best && best->terms <= 1) break;
      const std::optional<Polynomial> found = fit_any_degree(*atoms);
      if (found && (!best || found->terms < best->terms)) best = found;
    }
    if (!best) best = fit_with_flat_names();
    if (!best) best = fit_extreme_of_a_pair();
    if (!best) best = fit_with_a_guess();
    return best;
  }

 private:
  struct Sample {
    const Point* point;
    int64_t value;
  };

  std::optional<int64_t> value_in(const Sample& sample, const std::string& formula) const {
    return evaluate(formula, [&](std::string_view name) { return subject_.value_of(name, *sample.point); });
  }

  std::optional<Polynomial> fit_degree(const Atoms& atoms, int degree) const {
    const auto read = [&](size_t sample, std::vector<int64_t>& values) -> std::optional<int64_t> {
      for (size_t i = 0; i < atoms.size(); ++i) {
        const std::optional<int64_t> value = value_in(samples_[sample], atoms[i].text);
        if (!value) return {};
        values[i] = *value;
      }
      return samples_[sample].value;
    };
    std::optional<Polynomial> found = fit_polynomial(atoms, degree, samples_.size(), read);
    const auto holds = [&](const Sample& sample) { return value_in(sample, found->text) == sample.value; };
    if (found && !std::ranges::all_of(samples_, holds)) found.reset();
    return found;
  }

  std::optional<Polynomial> fit_any_degree(const Atoms& atoms) const {
    for (const int degree : {1, 2, 3}) {
      if (auto found = fit_degree(atoms, degree)) return found;
    }
    return {};
  }

  // A line is flat if another factor is zero at the base.
  std::optional<Polynomial> fit_with_flat_names() const {
    Atoms atoms = factors_;
    atoms.insert(atoms.end(), flat_.begin(), flat_.end());
    return flat_.empty() ? std::nullopt : fit_degree(atoms, 1);
  }

  std::optional<Polynomial> fit_extreme_of_a_pair() const {
    for (size_t first = 0; first < names_.size(); ++first) {
      for (size_t second = first + 1; second < names_.size(); ++second) {
        Atoms atoms = staircases_;
        atoms.erase(atoms.begin() + static_cast<ptrdiff_t>(second));
        for (const char* function : {"min", "max"}) {
          atoms[first] = bounded(function, names_[first].text, names_[second].text);
          if (auto found = fit_any_degree(atoms)) return found;
        }
      }
    }
    return {};
  }

  std::optional<Polynomial> fit_with_a_guess() const {
    constexpr size_t most_names = 4;
    if (names_.size() > most_names) return {};
    std::optional<Polynomial> best;
    for (const Atom& guess : guesses(names_)) {
      Atoms atoms = names_;
      atoms.push_back(guess);
      const std::optional<Polynomial> found = fit_degree(atoms, 1);
      if (found && (!best || found->terms < best->terms)) best = found;
    }
    return best;
  }

  const Subject& subject_;
  std::vector<Sample> samples_;
  // These three have an atom for each name whose line is not flat.
  Atoms names_;
  Atoms staircases_;
  Atoms factors_;
  Atoms flat_;
};

}  // namespace

std::optional<std::string> fit_formula(const Subject& subject, const Column& column) {
  std::optional<Polynomial> found = Fitter(subject, column).fit();
  if (!found) return {};
  return std::move(found->text);
}

}  // namespace inlay::shapes
