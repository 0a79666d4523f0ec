// What infer_shape gives.
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "check/shapes/size_text.h"
#include "inlay/symbolic.h"
#include "tensor/scope.h"

namespace inlay {

using namespace core;

namespace {

bool has_known_shape(const detail::NamedResult& result) {
  return result.sizes && std::ranges::count(*result.sizes, "unknown") == 0;
}

}  // namespace

bool NamedShapes::is_known() const {
  const auto is_known = [](const detail::NamedResult& result) { return result.dtype && has_known_shape(result); };
  return results_ && std::ranges::all_of(*results_, is_known);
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
  const std::string text = to_string(*this);
  if (!has_known_shape(result)) fail("the shape is {}: {}", text, notes_);
  for (const auto& [name, size] : sizes) {
    const auto range = tried_.find(name);
    if (range == tried_.end()) fail("no size is named {}; the shape is {}", name, text);
    if (size < range->second.least || size > range->second.most)
      fail("the shape is unknown where {} = {}: {} was seen to hold for {} from {} to {}", name, size, text, name,
           range->second.least, range->second.most);
  }
  const shapes::ValueOfName given = [&](std::string_view name) {
    const auto found = sizes.find(std::string(name));
    if (found == sizes.end()) fail("{} needs a value for {}", text, name);
    return found->second;
  };
  Shape shape;
  for (const std::string& formula : *result.sizes) {
    const std::optional<int64_t> size = shapes::evaluate(formula, given);
    if (!size || *size < 0) fail("{} is {} at these sizes", formula, size ? "negative" : "too large");
    shape.push_back(*size);
  }
  return shape;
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
