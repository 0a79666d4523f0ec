// What every module can do, but for loading.
#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <ostream>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>

#include "autograd/element_swap.h"
#include "autograd/views.h"
#include "inlay/autograd.h"
#include "nn/listing.h"
#include "tensor/dry_run.h"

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

// Gives each tensor t the elements change(t), and its gradient likewise. A failure changes nothing.
template <class Change>
void change_elements(const Module& module, const Change& change) {
  const Listing listing(module);
  ElementSwap swap;
  for (const auto& names : listing.bases_first()) {
    const Tensor& member = *names[0]->tensor;
    if (swap.add_if_view(member)) continue;
    const Tensor values = member.detach();
    const Tensor changed = change(values);
    if (&impl(changed) == &impl(values)) continue;
    swap.add(member, changed, member.grad().defined() ? change(member.grad().detach()) : Tensor());
  }
  swap.commit();
}

// A view of a tensor that has been copied becomes the same view of the copy.
Tensor copy_of_member(const Tensor& member, const std::unordered_map<const Impl*, Tensor>& copies) {
  const Impl& original = impl(member);
  const auto base = copies.find(original.history.base.get());
  if (base != copies.end() && !is_left_behind(original)) {
    const detail::ModeGuard as_it_was_made(detail::Mode::grad, member.requires_grad());
    return view_window(base->second, window_in_base(original));
  }
  Tensor copy = member.detach().clone().requires_grad_(member.requires_grad());
  if (member.grad().defined()) copy.set_grad(member.grad().detach().clone());
  return copy;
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
  change_elements(*this, [&](const Tensor& t) { return t.to(device); });
}

void Module::to(DType dtype, Caller caller) {
  const Scope scope("Module::to", caller);
  if (!is_differentiable(dtype)) fail("a module's dtype must be floating or complex, not {}", dtype);
  change_elements(*this, [&](const Tensor& t) { return is_differentiable(t.dtype()) ? t.to(dtype) : t; });
}

// In a dry run the new tensors would have no values, and the module may outlive the run.
void Module::unshare(Caller caller) {
  if (!is_dry_run()) take_own_tensors(caller);
}

void Module::take_own_tensors(Caller caller) {
  const Scope scope("Module::unshare", caller);
  const Listing listing(*this);
  const auto groups = listing.bases_first();
  std::unordered_map<const Impl*, Tensor> copies;
  std::vector<Tensor> in_order;
  for (const auto& names : groups) {
    in_order.push_back(copy_of_member(*names[0]->tensor, copies));
    copies[&impl(*names[0]->tensor)] = in_order.back();
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const Listing::Entry* entry : groups[i]) *entry->tensor = in_order[i];
  }
}

void Module::train(bool is_on) {
  const Listing listing(*this);
  for (const Listing::Node& node : listing.nodes) actual_state(node.module->is_training_) = is_on;
}

bool Module::is_training() const { return actual_state(is_training_); }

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
