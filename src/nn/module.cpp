// What every module can do, but for loading.
#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <ostream>
#include <typeinfo>
#include <unordered_set>

#include "nn/listing.h"

namespace inlay::nn {

using namespace core;

namespace {

NamedTensors distinct(const Module& module, bool parameters) {
  const Listing listing(module);
  NamedTensors found;
  for (const auto& names : listing.by_tensor()) {
    if (names[0]->is_parameter == parameters) found.emplace_back(names[0]->name, *names[0]->tensor);
  }
  return found;
}

// Gives the module change(t) for each tensor t, and for its gradient. All are made first, so a failure changes nothing.
template <class Change>
void replace_tensors(Module& module, const Change& change) {
  const Listing listing(module);
  const auto groups = listing.by_tensor();
  std::vector<Tensor> made;
  for (const auto& names : groups) {
    const Tensor& old = *names[0]->tensor;
    const Tensor values = old.detach();
    const Tensor changed = change(values);
    if (&impl(changed) == &impl(values)) {
      made.push_back(old);
      continue;
    }
    made.push_back(changed.requires_grad_(old.requires_grad()));
    if (old.requires_grad() && old.is_leaf() && old.grad().defined()) changed.set_grad(change(old.grad().detach()));
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const Listing::Entry* entry : groups[i]) *entry->tensor = made[i];
  }
}

std::string with_commas(int64_t count) {
  std::string text = std::to_string(count);
  for (int64_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(text.begin() + at, ',');
  return text;
}

int64_t parameters_in(const Listing& listing, const Listing::Node& node) {
  std::unordered_set<const Impl*> seen;
  int64_t count = 0;
  for (size_t i = node.first_entry; i < node.end_entry; ++i) {
    const Listing::Entry& entry = listing.entries[i];
    if (entry.is_parameter && seen.insert(&impl(*entry.tensor)).second) count += entry.tensor->numel();
  }
  return count;
}

}  // namespace

std::string Module::label() const {
  const std::unique_ptr<char, decltype(&std::free)> readable(
      abi::__cxa_demangle(typeid(*this).name(), nullptr, nullptr, nullptr), std::free);
  if (!readable) throw std::bad_alloc();
  const std::string_view whole = readable.get();
  const std::string_view name = whole.substr(0, whole.find('<'));
  return std::string(name.substr(name.rfind(':') + 1));
}

NamedTensors Module::named_parameters() const { return distinct(*this, true); }
NamedTensors Module::named_buffers() const { return distinct(*this, false); }

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : named_parameters()) tensors.push_back(tensor);
  return tensors;
}

State Module::state_dict() const {
  const Listing listing(*this);
  State state;
  for (const Listing::Entry& entry : listing.entries) state[entry.name] = entry.tensor->detach();
  return state;
}

void Module::to(Device device, Caller caller) {
  const Scope scope("Module::to", caller);
  replace_tensors(*this, [&](const Tensor& t) { return t.to(device); });
}

void Module::to(DType dtype, Caller caller) {
  const Scope scope("Module::to", caller);
  if (!is_differentiable(dtype)) fail("a module's dtype must be floating or complex, not {}", dtype);
  replace_tensors(*this, [&](const Tensor& t) { return is_differentiable(t.dtype()) ? t.to(dtype) : t; });
}

void Module::unshare(Caller caller) {
  const Scope scope("Module::unshare", caller);
  replace_tensors(*this, [](const Tensor& t) { return t.clone(); });
}

void Module::train(bool is_on) {
  const Listing listing(*this);
  for (const Listing::Node& node : listing.nodes) node.module->is_training_ = is_on;
}

void Module::requires_grad_(bool wanted, Caller caller) const {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_(wanted, caller);
}

void Module::zero_grad(Caller caller) const {
  for (const Tensor& parameter : parameters()) parameter.zero_grad(caller);
}

std::string summary(const Module& module) {
  const Listing listing(module);
  std::vector<std::string> heads;
  size_t width = 0;
  for (const Listing::Node& node : listing.nodes) {
    heads.push_back(
        fmt::format("{:{}}{}{}{}", "", 2 * node.depth, node.name, node.name.empty() ? "" : ": ", node.module->label()));
    width = std::max(width, heads.back().size());
  }
  const std::string total = with_commas(parameters_in(listing, listing.nodes[0]));
  std::string text = fmt::format("{:{}}  {} parameters", heads[0], width, total);
  for (size_t i = 1; i < heads.size(); ++i) {
    const int64_t count = parameters_in(listing, listing.nodes[i]);
    text +=
        count > 0 ? fmt::format("\n{:{}}  {:>{}}", heads[i], width, with_commas(count), total.size()) : '\n' + heads[i];
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Module& module) { return out << summary(module); }

Tensor Sequential::operator()(Tensor x) const {
  for (const Step& step : steps_) x = step.call_(x);
  return x;
}

void Sequential::members(Members& members) {
  for (size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    if (step.module_in_ != nullptr) members.module(std::to_string(index), *step.module_in_(step.call_));
  }
}

void Sequential::fail_to_find(size_t index, Caller caller) const {
  const Scope scope("Sequential::at", caller, untraced);
  fail<IndexError>("of the {} steps, none of that type is at {}", steps_.size(), index);
}

}  // namespace inlay::nn
