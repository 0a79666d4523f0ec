// Differentiable functions that the user defines.
#include <mutex>
#include <set>

#include "autograd/gradients.h"
#include "autograd/record.h"
#include "inlay/autograd.h"

namespace inlay {

using namespace core;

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
    const Tensor result = read_only(b.result(output));
    const Tensor incoming = b.writable_grad();

    std::vector<Tensor> gradients;
    {
      const OutsideScope outside;
      gradients = backward(incoming, values, result);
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
  CustomFunction::Backward backward;
  std::vector<Saved> inputs;
  Saved output;
};

}  // namespace

CustomFunction::CustomFunction(const std::string& name, Forward forward, Backward backward, Caller caller)
    : name_(lasting(name)), forward_(std::move(forward)), backward_(std::move(backward)) {
  const Scope scope("CustomFunction", caller, untraced);
  if (!forward_ || !backward_) fail("{} needs both a forward and a backward function", name);
}

Tensor CustomFunction::operator()(const std::vector<Tensor>& inputs, Caller caller) const {
  const Scope scope(name_, caller);
  if (!forward_) fail("the function was moved from");
  const std::vector<Input> operands(inputs.begin(), inputs.end());
  Tensor out;
  {
    const NoGrad guard;
    std::vector<Tensor> aliases;
    aliases.reserve(inputs.size());
    for (const Tensor& input : inputs) aliases.push_back(read_only(input.detach()));
    {
      const OutsideScope outside;
      out = forward_(aliases);
    }
    // A result that shared memory with another tensor would change, unrecorded, when that one is written.
    out = own(std::move(out));
  }
  if (Record record{out, operands}) {
    std::vector<Saved> saved;
    saved.reserve(inputs.size());
    for (const Tensor& input : inputs) saved.push_back(record.save(input));
    record(CustomRule{name_, backward_, std::move(saved), record.save(out)});
  }
  return out;
}

}  // namespace inlay
