// Differentiable functions that the user defines.
#include <mutex>
#include <set>

#include "autograd/for_proxies.h"
#include "autograd/gradients.h"
#include "autograd/record.h"
#include "inlay/creation.h"

namespace inlay {

using namespace core;
using detail::Tensors;

namespace {

// Nodes and GPU faults keep a bare pointer to an op's name.
const char* lasting(const std::string& name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names->insert(name).first->c_str();
}

// These share memory with the user's tensors and with other saved values.
Tensor read_only(Tensor alias) {
  impl(alias).is_read_only = true;
  return alias;
}

struct CustomRule {
  void operator()(core::Backward& b) const {
    if (b.is_probe()) {  // the user's function may do more than compute
      b.reach_all_inputs();
      return;
    }
    std::vector<Tensor> values;
    values.reserve(inputs.size());
    for (const Saved& input : inputs) values.push_back(read_only(input.get()));
    Tensors results;
    Tensors incoming;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool is_alone = outputs.size() == 1;
      results.push_back(read_only(is_alone ? b.result(outputs[i]) : b.result(outputs[i], i)));
      if (is_alone) {
        incoming.push_back(b.writable_grad());
      } else {
        incoming.push_back(b.grad(i).defined() ? b.grad(i).clone() : zeros_like(results[i]));
      }
    }

    std::vector<Tensor> gradients;
    {
      const OutsideScope outside;
      gradients = backward(incoming, values, results);
    }
    if (gradients.size() != values.size())
      fail("the backward of {} gave {} gradients for {} inputs", name, gradients.size(), values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (!b.wants(i) || !gradients[i].defined()) continue;
      if (!broadcasts_to(b.shape_of(i), gradients[i].shape()))
        fail("the backward of {} gave shape {} for input {}, of shape {}", name, gradients[i].shape(), i,
             b.shape_of(i));
      b.give(i, gradients[i]);
    }
  }

  const char* name;
  CustomFunction::BackwardOfSeveral backward;
  std::vector<Saved> inputs = {};
  std::vector<Saved> outputs = {};
};

template <class AnyRecord>
void record_custom(AnyRecord&& record, CustomRule rule, const Tensors& inputs, const Tensors& outputs) {
  if (!record) return;
  for (const Tensor& input : inputs) rule.inputs.push_back(record.save(input));
  for (const Tensor& output : outputs) rule.outputs.push_back(record.save(output));
  record(std::move(rule));
}

// An empty function stays empty.
detail::TensorsFunction giving_a_list(CustomFunction::Forward forward) {
  if (!forward) return {};
  return [forward = std::move(forward)](const Tensors& inputs) { return detail::as_list(forward(inputs)); };
}

CustomFunction::BackwardOfSeveral taking_lists(CustomFunction::Backward backward) {
  if (!backward) return {};
  return [backward = std::move(backward)](const Tensors& gradients, const Tensors& inputs, const Tensors& outputs) {
    return backward(gradients[0], inputs, outputs[0]);
  };
}

}  // namespace

CustomFunction::CustomFunction(const std::string& name, Forward forward, Backward backward, Caller caller)
    : CustomFunction(caller, name, giving_a_list(std::move(forward)), taking_lists(std::move(backward))) {}

CustomFunction::CustomFunction(Caller caller, const std::string& name, detail::TensorsFunction forward,
                               BackwardOfSeveral backward)
    : name_(lasting(name)), forward_(std::move(forward)), backward_(std::move(backward)) {
  const Scope scope("CustomFunction", caller, untraced);
  if (!forward_ || !backward_) fail("{} needs both a forward and a backward function", name);
}

Tensor CustomFunction::operator()(const std::vector<Tensor>& inputs, Caller caller) const {
  Tensors results = apply(inputs, caller);
  const Scope scope(name_, caller, untraced);
  if (results.size() != 1) fail("the function gives {} results; call apply() to get them all", results.size());
  return std::move(results[0]);
}

Tensors CustomFunction::apply(const std::vector<Tensor>& inputs, Caller caller) const {
  const Scope scope(name_, caller);
  if (!forward_) fail("the function was moved from");
  const std::vector<Input> operands(inputs.begin(), inputs.end());
  if (std::ranges::any_of(operands, [](Input input) { return has_proxy(input); }))
    return call_on_proxies([&](const Tensors& given) { return apply(given, caller); }, inputs);
  Tensors results;
  {
    const NoGrad guard;
    std::vector<Tensor> aliases;
    aliases.reserve(inputs.size());
    for (const Tensor& input : inputs) aliases.push_back(read_only(input.detach()));
    {
      const OutsideScope outside;
      results = forward_(aliases);
    }
    // A result that shared memory with another tensor would change, unrecorded, when that one is written.
    for (Tensor& result : results) {
      result = own(std::move(result));
      impl(result).storage->require_elements();
    }
  }
  if (results.size() == 1) {
    record_custom(Record(results[0], operands), {name_, backward_}, inputs, results);
  } else {
    record_custom(JointRecord(results, operands), {name_, backward_}, inputs, results);
  }
  return results;
}

}  // namespace inlay
