// What infer_shape gives.
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>
#include <span>

#include "inlay/symbolic.h"
#include "tensor/scope.h"
#include "transforms/sizes/size.h"

namespace inlay {

using namespace core;

bool NamedShapes::is_known() const {
  return results_ && std::ranges::all_of(*results_, [](const auto& result) { return result.sizes.has_value(); });
}

std::optional<size_t> NamedShapes::count() const {
  if (!results_) return {};
  return results_->size();
}

NamedShapes NamedShapes::operator[](detail::AnyInteger index) const {
  NamedShapes one = *this;
  if (!results_) return one;
  const int64_t count = std::ssize(*results_);
  if (index.value < -count || index.value >= count)
    fail<IndexError>("the function has {} results, and so no result {}", count, index.value);
  one.results_ = {(*results_)[index.value < 0 ? index.value + count : index.value]};
  return one;
}

const detail::NamedResult& NamedShapes::only_result() const {
  static const detail::NamedResult unknown;
  if (!results_) return unknown;
  if (results_->size() != 1) fail("the function has {} results; choose one with [i]", results_->size());
  return results_->front();
}

std::optional<std::vector<std::string>> NamedShapes::sizes(Caller caller) const {
  const Scope scope("sizes", caller, untraced);
  return only_result().sizes;
}

std::optional<DType> NamedShapes::dtype(Caller caller) const {
  const Scope scope("dtype", caller, untraced);
  return only_result().dtype;
}

Shape NamedShapes::at(const std::map<std::string, int64_t>& sizes, Caller caller) const {
  const Scope scope("at", caller, untraced);
  const detail::NamedResult& result = only_result();
  if (!result.sizes) fail("the shape is unknown: {}", notes_);
  const std::string text = to_string(*this);
  for (const auto& [name, size] : sizes) {
    if (std::ranges::count(names_, name) == 0) fail("no size is named {}; the shape is {}", name, text);
    if (size < 0) fail("{} cannot be negative, but is {}", name, size);
  }
  const named::Meaning given = [&](const std::string& name) {
    if (!sizes.contains(name)) fail("{} needs a value for {}", text, name);
    return sizes.at(name);
  };
  try {
    for (const std::string& need : needs_) {
      bool lacks_a_count = false;  // which is then taken to suit
      const named::Size value = named::parse_size(need, [&](const std::string& name) {
        const bool is_count = std::ranges::count(std::span(names_).subspan(given_names_), name) > 0;
        if (is_count && !sizes.contains(name)) lacks_a_count = true;
        return lacks_a_count ? 1 : given(name);
      });
      if (!lacks_a_count && value.constant() < 0) fail("the shape is unknown where {} is negative", need);
    }
    Shape shape;
    for (const std::string& formula : result.exact_sizes) {
      shape.push_back(named::parse_size(formula, given).constant().value_or(-1));
      if (shape.back() < 0) fail("{} is negative at these sizes", formula);
    }
    return shape;
  } catch (const named::Unproved&) {
    fail("{} is too large at these sizes, or divides by zero", text);
  }
}

std::string to_string(const NamedShapes& shapes) {
  if (!shapes.results_) return "unknown";
  std::vector<std::string> texts;
  for (const detail::NamedResult& result : *shapes.results_)
    texts.push_back(result.sizes ? fmt::format("[{}]", fmt::join(*result.sizes, ", ")) : "unknown");
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::ostream& operator<<(std::ostream& out, const NamedShapes& shapes) { return out << to_string(shapes); }

}  // namespace inlay
