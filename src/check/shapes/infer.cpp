// infer_shape: tries the function at many sizes, and fits a formula to each size of each result.
#include <algorithm>

#include "check/shapes/fitting.h"
#include "check/shapes/mismatch.h"
#include "check/shapes/size_text.h"
#include "tensor/scope.h"

namespace inlay {

using namespace core;
using namespace shapes;

namespace {

using detail::NamedResult;

bool works(const Trial& trial) { return trial.end == Trial::End::works; }

// A column that has a value wherever the function works, if the trial has such a size.
Column size_of_result(size_t result, size_t axis) {
  return [=](const Trial& trial) -> std::optional<int64_t> {
    if (!works(trial) || result >= trial.results.size() || axis >= trial.results[result].shape.size()) return {};
    return trial.results[result].shape[static_cast<int64_t>(axis)];
  };
}

class Inference {
 public:
  explicit Inference(Subject& subject) : subject_(subject), usual_(subject.trial_at(subject.base()).results) {}

  std::optional<std::vector<NamedResult>> results() {
    // A function that has as many results as a size is not worth the search.
    if (varies("the number of results", [](const Trial& trial) { return trial.results.size(); })) return {};
    for (size_t result = 0; result < usual_.size(); ++result) {
      for (size_t axis = 0; axis < usual_[result].shape.size(); ++axis) sharpen(subject_, size_of_result(result, axis));
    }
    if (needs_values()) return {};
    if (varies("the number of results", [](const Trial& trial) { return trial.results.size(); })) return {};
    std::vector<NamedResult> found(usual_.size());
    for (size_t result = 0; result < usual_.size(); ++result) found[result] = one_result(result);
    return found;
  }

  bool needs_values() {
    for (const auto& [point, trial] : subject_.trials()) {
      if (trial.end != Trial::End::needs_values) continue;
      note("the function reads an element, on which anything may depend" +
           (trial.message.empty() ? "" : ": " + trial.message));
      return true;
    }
    return false;
  }

  void note_limits() {
    if (subject_.has_ties()) note("two sizes that data decides have one name, since the function fails if they differ");
    if (subject_.trial_at(subject_.base()).reads_sizes)
      note("the function reads a size itself, so a branch at a size that was not tried would go unseen");
    constexpr int64_t ordinary = 5000;  // beyond this a shape may just be too large
    for (const size_t place : subject_.places()) {
      for (const auto& [point, trial] : subject_.trials()) {
        Point on_line = subject_.base();
        on_line[place] = point[place];
        if (trial.end != Trial::End::fails || point != on_line || point[place] > ordinary) continue;
        note(fmt::format("it fails where {}: {}", subject_.describe(point), trial.message));
        break;
      }
    }
  }

  std::map<std::string, detail::TriedRange> ranges(const std::vector<NamedResult>& results) {
    std::map<std::string, detail::TriedRange> ranges;
    for (const size_t place : subject_.places()) {
      detail::TriedRange range = {INT64_MAX, 0};
      for (const auto& [point, trial] : subject_.trials()) {
        if (works(trial)) range = {std::min(range.least, point[place]), std::max(range.most, point[place])};
      }
      ranges[subject_.names()[place]] = range;
    }
    // Code that reads a size may divide by it.
    if (subject_.trial_at(subject_.base()).reads_sizes) return ranges;
    for (const size_t place : subject_.places()) {
      if (holds_at_zero(place, results)) ranges[subject_.names()[place]].least = 0;
    }
    return ranges;
  }

  std::string notes;

 private:
  void note(const std::string& line) { notes.append(notes.empty() ? "" : "\n").append(line); }

  // Whether some trial that works differs from the base in this respect.
  template <class Respect>
  bool varies(const std::string& what, const Respect& respect) {
    const auto usual = respect(subject_.trial_at(subject_.base()));
    for (const auto& [point, trial] : subject_.trials()) {
      if (!works(trial) || respect(trial) == usual) continue;
      note(fmt::format("{} is not the same where {} as where {}", what, subject_.describe(point),
                       subject_.describe(subject_.base())));
      return true;
    }
    return false;
  }

  NamedResult one_result(size_t result) {
    const std::string which = usual_.size() == 1 ? "the result" : fmt::format("result {}", result);
    NamedResult found;
    if (!varies("the dtype of " + which, [&](const Trial& trial) { return trial.results[result].dtype; }))
      found.dtype = usual_[result].dtype;
    if (varies("the number of axes of " + which,
               [&](const Trial& trial) { return trial.results[result].shape.size(); }))
      return found;
    found.sizes.emplace();
    for (size_t axis = 0; axis < usual_[result].shape.size(); ++axis) {
      const std::optional<std::string> formula = fit_formula(subject_, size_of_result(result, axis));
      if (!formula) note(fmt::format("no formula gives the size of axis {} of {} in every trial", axis, which));
      found.sizes->push_back(formula.value_or("unknown"));
    }
    return found;
  }

  bool holds_at_zero(size_t place, const std::vector<NamedResult>& results) {
    Point point = subject_.base();
    point[place] = 0;
    const Trial& trial = subject_.trial_at(point);
    if (!works(trial) || trial.results.size() != results.size()) return false;
    const ValueOfName at_point = [&](std::string_view name) { return subject_.value_of(name, point); };
    for (size_t result = 0; result < results.size(); ++result) {
      if (!results[result].sizes) continue;
      const std::vector<std::string>& formulas = *results[result].sizes;
      const auto gives = [&](const std::string& formula, int64_t size) {
        return formula == "unknown" || evaluate(formula, at_point) == size;
      };
      if (!std::ranges::equal(formulas, trial.results[result].shape, gives)) return false;
    }
    return true;
  }

  Subject& subject_;
  const std::vector<Form> usual_;
};

}  // namespace

NamedShapes detail::infer_shape(const TensorsFunction& f, const std::vector<NamedInput>& inputs, Caller caller) {
  const Scope scope("infer_shape", caller, untraced);
  Subject subject(f, inputs);
  subject.choose_base();
  const Trial& at_base = subject.trial_at(subject.base());
  if (at_base.end == Trial::End::has_no_inputs) {
    if (at_base.error) std::rethrow_exception(at_base.error);
    fail("{}", at_base.message);
  }

  NamedShapes shapes;
  Inference inference(subject);
  if (!inference.needs_values()) {
    survey(subject);
    if (at_base.end == Trial::End::fails) throw_in_names(subject);
    shapes.results_ = inference.results();
  }
  if (shapes.results_) {
    inference.note_limits();
    shapes.tried_ = inference.ranges(*shapes.results_);
  }
  shapes.notes_ = inference.notes;
  return shapes;
}

}  // namespace inlay
