#include "transforms/invocation.h"

#include <algorithm>
#include <variant>

#include "inlay/sorting.h"

namespace inlay::core {
namespace {

template <class Visit>
void for_each_tensor(const Argument& argument, const Visit& visit) {
  if (const Tensor* tensor = argument.tensor()) {
    visit(*tensor);
  } else if (const auto* bound = argument.as<std::optional<Operand>>()) {
    visit(*bound ? (*bound)->tensor() : Tensor());
  } else if (const auto* list = argument.as<Tensors>()) {
    std::ranges::for_each(*list, visit);
  } else if (const auto* options = argument.as<HistogramOptions>()) {
    visit(options->weight);
  }
}

using Substitute = std::variant<std::monostate, TensorRef, Operand, std::optional<Operand>, Tensors, HistogramOptions>;

// Gives an argument like this one, made in `room` from the tensors at `next`.
Argument substituted(const Argument& argument, Tensors::const_iterator& next, Substitute& room) {
  if (argument.as<TensorRef>() != nullptr) return room.emplace<TensorRef>(*next++);
  if (const auto* operand = argument.as<Operand>()) {
    const Tensor& given = *next++;
    return given.defined() ? room.emplace<Operand>(given, operand->caller()) : room.emplace<Operand>(*operand);
  }
  if (const auto* bound = argument.as<std::optional<Operand>>()) {
    const Tensor& given = *next++;
    return room.emplace<std::optional<Operand>>(given.defined() ? std::optional<Operand>(given) : *bound);
  }
  if (const auto* list = argument.as<Tensors>()) {
    const auto first = std::exchange(next, next + std::ssize(*list));
    return room.emplace<Tensors>(first, next);
  }
  if (const auto* options = argument.as<HistogramOptions>()) {
    HistogramOptions& changed = room.emplace<HistogramOptions>(*options);
    changed.weight = *next++;
    return changed;
  }
  return argument;
}

}  // namespace

bool needs_a_rule(Arguments arguments) {
  if (std::exchange(thread_state.runs_own_code, false)) return false;
  bool found = false;
  for (const Argument& argument : arguments)
    for_each_tensor(argument, [&](const Tensor& t) { found |= proxy_of(t) != nullptr; });
  return found;
}

Invocation::Invocation(const OpInfo& op, Arguments arguments, Entry entry, Caller caller)
    : op_(&op), arguments_(arguments.begin(), arguments.end()), entry_(entry), caller_(caller) {
  tensors_.reserve(arguments.size());
  for (const Argument& argument : arguments)
    for_each_tensor(argument,
                    [&](const Tensor& t) { tensors_.push_back(t.defined() ? handle_of(impl(t)) : Tensor()); });
}

bool Invocation::has_one_tensor() const {
  return tensors_[0].defined() && std::ranges::count_if(tensors_, &Tensor::defined) == 1;
}

Tensors Invocation::operator()(const Tensors& given) const {
  std::vector<Substitute> rooms(arguments_.size());
  std::vector<Argument> arguments;
  arguments.reserve(arguments_.size());
  auto next = given.begin();
  for (size_t i = 0; i < arguments_.size(); ++i) arguments.push_back(substituted(arguments_[i], next, rooms[i]));
  return entry_.call(entry_.function, arguments, caller_);
}

Tensors Invocation::run_own_code() const {
  const Override own_code(thread_state.runs_own_code, true);  // which the entry point clears at once
  return (*this)(tensors_);
}

Operand Invocation::operand(size_t place, const Tensor& tensor) const {
  return tensor.defined() ? Operand(tensor) : *arguments_[place].as<Operand>();
}

size_t Invocation::place_of(std::string_view parameter) const {
  std::string_view names = op_->parameters;
  for (size_t place = 0; !names.empty(); ++place) {
    const size_t length = std::min(names.find(' '), names.size());
    if (names.substr(0, length) == parameter) return place;
    names.remove_prefix(std::min(length + 1, names.size()));
  }
  return arguments_.size();
}

}  // namespace inlay::core
