// The function whose shapes are wanted, and every trial of it so far.
#pragma once

#include <map>

#include "check/shapes/trial.h"
#include "inlay/symbolic.h"

namespace inlay::shapes {

// A value for each of the user's names, and then for each fresh size that can have a name.
using Point = std::vector<int64_t>;

class Subject {
 public:
  static constexpr size_t most_fresh_names = 8;

  Subject(const detail::TensorsFunction& f, const std::vector<NamedInput>& inputs);

  // Looks for a base: a point with no two sizes alike, at and beside which the function works. If there is none, the
  // base is where it gets furthest.
  void choose_base();
  const Point& base() const { return base_; }

  // By place in a point. One is empty for a fresh size that is not used, or that must be the same as another.
  const std::vector<std::string>& names() const { return names_; }
  size_t given_names() const { return given_names_; }
  // The places that have names.
  std::vector<size_t> places() const;
  bool has_ties() const { return !ties_.empty(); }

  const Trial& trial_at(const Point& point);
  const std::map<Point, Trial>& trials() const { return trials_; }

  int64_t value_of(std::string_view name, const Point& point) const;
  // "batch = 2, seq = 5".
  std::string describe(const Point& point) const;

 private:
  Trial run(const Point& point) const;
  size_t representative(size_t fresh) const;
  Trial run_with_ties(const Point& point);
  bool tie_a_pair(const Point& point, Trial& failure);
  std::optional<Point> failure_beside(const Point& point) const;
  std::optional<Point> working_large_point() const;
  void name_fresh_sizes(size_t count);

  const detail::TensorsFunction& f_;
  const std::vector<NamedInput>& inputs_;
  std::vector<std::string> names_;
  size_t given_names_ = 0;
  // From a fresh size to an earlier one that it must equal, as the two in x[x > 0] + y[x > 0] must.
  std::map<size_t, size_t> ties_;
  Point base_;
  std::map<Point, Trial> trials_;
};

}  // namespace inlay::shapes
