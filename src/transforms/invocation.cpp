#include "transforms/invocation.h"

#include <algorithm>
#include <array>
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
Argument substituted(const Argument& argument, const Tensor*& next, Substitute& room) {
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
    const Tensor* first = std::exchange(next, next + std::ssize(*list));
    return room.emplace<Tensors>(first, next);
  }
  if (const auto* options = argument.as<HistogramOptions>()) {
    HistogramOptions& changed = room.emplace<HistogramOptions>(*options);
    changed.weight = *next++;
    return changed;
  }
  return argument;
}

Tensor plain_handle(const Tensor& t) { return t.defined() ? handle_of(impl(t)) : Tensor(); }

}  // namespace

bool is_pending_read(const Tensor& t) {
  if (!is_a_read(t) || !batch_sizes().empty() || thread_state.level->is_vmap()) return false;
  const std::optional<Forecast> forecast = forecast_of(t);
  return forecast && !forecast->shape;
}

bool needs_a_rule(Arguments arguments) {
  if (std::exchange(thread_state.runs_own_code, false)) return false;
  bool found = false;
  for (const Argument& argument : arguments)
    for_each_tensor(argument, [&](const Tensor& t) { found |= is_pending_read(t) || proxy_of(t) != nullptr; });
  return found;
}

Invocation::Invocation(const OpInfo& op, Arguments arguments, Entry entry, Caller caller)
    : op_(&op), name_(op.name), arguments_(arguments), entry_(entry), caller_(caller) {
  tensors_.reserve(arguments.size());
  for (const Argument& argument : arguments)
    for_each_tensor(argument, [&](const Tensor& t) { tensors_.push_back(is_pending_read(t) ? t : plain_handle(t)); });
}

void Invocation::complete_reads() {
  for (Tensor& t : tensors_) {
    if (is_a_read(t)) t = plain_handle(t);
  }
}

bool Invocation::has_one_tensor() const {
  return tensors_[0].defined() && std::ranges::count_if(tensors_, &Tensor::defined) == 1;
}

Tensors Invocation::with_tensors(std::span<const Tensor> given) const {
  const auto run = [&](std::span<Argument> arguments, std::span<Substitute> rooms) {
    const Tensor* next = given.data();
    for (size_t i = 0; i < arguments_.size(); ++i) arguments[i] = substituted(arguments_[i], next, rooms[i]);
    return entry_.call(entry_.function, arguments.first(arguments_.size()), caller_);
  };
  if (arguments_.size() <= 3) {  // as for every elementwise op, which would otherwise spend a tenth in malloc
    std::array<Substitute, 3> rooms;
    std::array arguments = {arguments_[0], arguments_[0], arguments_[0]};
    return run(arguments, rooms);
  }
  std::vector<Substitute> rooms(arguments_.size());
  std::vector<Argument> arguments(arguments_.begin(), arguments_.end());
  return run(arguments, rooms);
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
