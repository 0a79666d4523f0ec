// Storing a state in a module.
#include "nn/loading.h"

#include <fmt/ranges.h>

#include "autograd/element_swap.h"
#include "autograd/gradients.h"
#include "autograd/record.h"
#include "inlay/autograd.h"
#include "inlay/elementwise.h"
#include "nn/listing.h"

namespace inlay::nn {

using namespace core;

namespace {

// One of a module's tensors, and what is to become its values.
struct Match {
  const Listing::Entry* member;
  Tensor values;  // undefined if there is nothing to copy
};

// Takes from the state what it has for a tensor of these names.
Tensor take_values(State& state, const std::vector<const Listing::Entry*>& names) {
  const Tensor& member = *names[0]->tensor;
  Tensor found;
  for (const Listing::Entry* entry : names) {
    const auto taken = state.extract(entry->name);
    if (!taken) continue;
    const Tensor& values = taken.mapped();
    if (!values.defined() || is_meta(values.device())) fail(R"(the entry "{}" has no values)", entry->name);
    if (values.shape() != member.shape())
      fail(R"(the entry "{}" has shape {}, but the module's is {})", entry->name, values.shape(), member.shape());
    if (dtype_kind(values.dtype()) != dtype_kind(member.dtype()))
      fail(R"(the entry "{}" is {}, but the module's is {})", entry->name, values.dtype(), member.dtype());
    if (found.defined() && !allclose(found, values, {.rtol = 0, .atol = 0, .equal_nan = true}))
      fail(R"(the module ties "{}" to "{}", but their entries differ)", entry->name, names[0]->name);
    found = values.detach();
  }
  return found;
}

void require_matched(const Unmatched& unmatched) {
  std::vector<std::string> faults;
  if (!unmatched.missing.empty()) faults.push_back("the state lacks " + some_of(unmatched.missing));
  if (!unmatched.unexpected.empty()) faults.push_back("the module has no " + some_of(unmatched.unexpected));
  if (!faults.empty()) fail("{}", fmt::to_string(fmt::join(faults, "; ")));
}

// In memory that nothing else can see.
Tensor own_copy(Tensor values, DType dtype) {
  return values.dtype() == dtype ? own(std::move(values)) : wrap(impl(values).copy(dtype, values.device()));
}

}  // namespace

Unmatched load_into(Module& module, State state, const LoadOptions& options, const BeforeChanges& before_changes) {
  const NoGrad no_grad;
  const Listing listing(module);
  Unmatched unmatched;
  std::vector<Match> matches;
  for (const auto& names : listing.bases_first()) {
    matches.push_back({names[0], take_values(state, names)});
    if (!matches.back().values.defined()) unmatched.missing.push_back(names[0]->name);
  }
  for (const auto& [name, tensor] : state) unmatched.unexpected.push_back(name);
  if (options.strict) require_matched(unmatched);

  // All that needs memory comes first. Each entry is let go as soon as it is converted.
  ElementSwap from_meta;
  for (Match& match : matches) {
    const Tensor& member = *match.member->tensor;
    const bool follows_its_base = from_meta.add_if_view(member);
    if (!match.values.defined()) continue;
    const bool is_on_meta = is_meta(member.device());
    match.values = match.values.to(is_on_meta ? options.device : member.device());
    const bool is_adopted = is_on_meta && !follows_its_base;
    const bool may_be_a_member = impl(match.values).storage->is_shared();
    if (is_adopted || may_be_a_member) match.values = own_copy(std::move(match.values), member.dtype());
    if (impl(member).layout.may_overlap_itself())
      fail(R"("{}" overlaps itself, as an expanded tensor does; clone() it first)", match.member->name);
    if (is_adopted) {
      from_meta.add(member, std::exchange(match.values, Tensor()), {});
    } else {
      const Write would_be(member, {});  // which refuses what cannot be written
      impl(member).prepare_write();
    }
  }
  before_changes();
  from_meta.commit();
  for (const Match& match : matches) {
    if (match.values.defined()) match.member->tensor->copy_(match.values);
  }
  return unmatched;
}

Unmatched Module::load_state_dict(State state, const LoadOptions& options, Caller caller) {
  const Scope scope("load_state_dict", caller);
  return load_into(*this, std::move(state), options, [] {});
}

Unmatched Module::load(const std::string& path, const LoadOptions& options, Caller caller) {
  const Scope scope("Module::load", caller);
  return load_state_dict(load_weights(path), options);
}

}  // namespace inlay::nn
