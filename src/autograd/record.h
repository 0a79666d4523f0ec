// How an op enters the graph. Out of place, once the result exists:
//
//   if (Record record{out, {x, y}}) record([x = Saved(x)](Backward& b) { b.give(1, b.grad() * x.get()); });
//
// and in place, where input 0 is the target's old value:
//
//   Write write(target, {y});
//   if (write.is_recorded()) write.record(rule);
//   write.run([&](const View& out) { kernel(out, ...); });
#pragma once

#include <optional>
#include <span>
#include <type_traits>

#include "autograd/anomaly.h"
#include "autograd/backward.h"
#include "autograd/saved.h"
#include "autograd/views.h"
#include "tensor/input.h"

namespace inlay::core {

template <class Rule>
struct RuleNode final : Node {
  RuleNode(Kind node_kind, const Array& of, Edges&& edges, Rule gradient_rule)
      : Node(node_kind, of, std::move(edges)), rule(std::move(gradient_rule)) {}

  void apply(Backward& backward) override { rule.value()(backward); }
  // A rule that captures only plain values survives a pass, so that a view of a parameter can be used again.
  bool has_saved() const override { return !std::is_trivially_destructible_v<Rule>; }
  void free_saved() noexcept override { rule.reset(); }

  std::optional<Rule> rule;
};

// False if it is plain at a glance that no input needs a gradient.
inline bool may_have_edge(std::span<const Input> inputs) {
  bool found = false;
  for (const Input& input : inputs)
    found |= input.tensor != nullptr && (input.tensor->history.base || input.tensor->history.node);
  return found;
}

class Record {
 public:
  Record(const Tensor& result, std::span<const Input> inputs) : result_(impl(result)) {
    if (thread_state.anomaly) check_forward(result_, worst_flaw(inputs));
    if (thread_state.grad && is_differentiable(result_.dtype) && may_have_edge(inputs)) connect(inputs);
  }
  Record(const Tensor& result, Inputs inputs) : Record(result, std::span(inputs.begin(), inputs.size())) {}

  explicit operator bool() const { return recorded_; }
  bool needs(size_t input) const { return static_cast<bool>(edges_[input]); }

  template <class Rule>
  void operator()(Rule rule) {
    result_.history.node = make_ref<RuleNode<Rule>>(Node::Kind::op, result_, std::move(edges_), std::move(rule));
  }

 private:
  void connect(std::span<const Input> inputs);

  Impl& result_;
  Edges edges_;
  bool recorded_ = false;
};

// Everything that can fail comes before the kernel, so a write that throws has changed nothing. The rule sees only the
// target's part of the gradient, and if it gives input 0 nothing, the old value's gradient is zero.
class Write {
 public:
  // Refuses a leaf and a target that overlaps itself.
  Write(const Tensor& target, Inputs others);

  bool is_recorded() const { return recorded_; }
  bool needs(size_t input) const { return static_cast<bool>(edges_[input]); }

  template <class Rule>
  void record(Rule rule) {
    chain_to_root(make_ref<RuleNode<Rule>>(Node::Kind::write, base(target_), std::move(edges_), std::move(rule)));
  }

  template <class Kernel>
  void run(const Kernel& kernel) {
    target_.prepare_write();
    kernel(target_.view());
    if (node_ || thread_state.anomaly) finish();
  }

 private:
  static Impl& base(Impl& t) { return t.history.base ? *t.history.base : t; }
  void connect(Inputs others);
  void chain_to_root(Ref<Node> node);
  void finish();

  Impl& target_;
  Impl* root_;
  Edges edges_;
  Ref<Node> node_;
  bool recorded_ = false;
  Flaw flaw_before_ = Flaw::none;
};

}  // namespace inlay::core
