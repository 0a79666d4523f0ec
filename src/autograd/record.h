// How an op enters the graph. Out of place, once the result exists:
//
//   if (Record record{out, {x, y}}) record([x = record.save(x)](Backward& b) { b.give(1, b.grad() * x.get()); });
//
// and in place, where input 0 is the target's old value:
//
//   Write write(target, {y});
//   if (write.is_recorded()) write.record(rule);
//   write.run([&](const View& out) { kernel(out, ...); });
#pragma once

#include <optional>
#include <span>
#include <utility>

#include "autograd/anomaly.h"
#include "autograd/backward.h"
#include "autograd/saved.h"
#include "autograd/singular.h"
#include "autograd/views.h"
#include "tensor/proxy.h"

namespace inlay::core {

template <class Rule, class Base = Node>
class RuleNode final : public Base {
 public:
  RuleNode(Node::Kind node_kind, const Array& of, Edges&& edges, Rule rule)
      : Base(node_kind, of, std::move(edges)), rule_(std::move(rule)) {
    this->may_be_singular = HasSingularPoints<Rule>;
    this->leads_to_singular |= HasSingularPoints<Rule>;
  }
  Tensor singular_points() const override {
    if constexpr (HasSingularPoints<Rule>) return rule_.value().singular_points();
    return {};
  }

  void apply(Backward& backward) override { rule_.value()(backward); }

 private:
  void free_values() noexcept override { rule_.reset(); }

  std::optional<Rule> rule_;
};

// False if it is plain at a glance that no input needs a gradient.
inline bool may_have_edge(std::span<const Input> inputs) {
  bool found = false;
  for (const Input& input : inputs) {
    for (const Impl* t = input.tensor; t != nullptr; t = t->history.base.get())
      found |= t->history.node.load() != nullptr;
  }
  return found;
}

// Only plain tensors have a graph. See Note [Proxies].
void refuse_proxies(std::span<const Input> inputs);

// What the three ways to record share. A backward pass frees a rule that saves or holds something. Any other rule
// serves again and again, so that a view or a mean of a parameter can be made once and used in every step.
class Recorder {
 public:
  bool is_recorded() const { return is_recorded_; }
  bool needs(size_t input) const { return static_cast<bool>(edges_[input]); }

  // An undefined tensor saves nothing.
  Saved save(const Tensor& t) { return save_if(t.defined(), t); }
  Saved save_if(bool is_needed, const Tensor& t) { return is_needed ? hold(Saved(impl(t))) : Saved(); }
  // A number is kept whether or not it is needed.
  SavedOperand save_operand(Input input, bool is_needed = true) {
    if (input.number != nullptr) return {{}, *input.number};
    return {is_needed ? hold(Saved(*input.tensor)) : Saved(), {}};
  }
  // For memory of the op's own, which nothing else can write.
  template <class T>
  T hold(T value) {
    holds_values_ = true;
    return value;
  }

 protected:
  void connect(std::span<const Input> inputs);

  template <class Base = Node, class Rule>
  Ref<Base> make_node(Node::Kind kind, const Array& of, Rule rule) {
    auto node = make_ref<RuleNode<Rule, Base>>(kind, of, std::move(edges_), std::move(rule));
    node->holds_values = holds_values_;
    return node;
  }

  Edges edges_;
  bool is_recorded_ = false;

 private:
  bool holds_values_ = false;
};

class Record : public Recorder {
 public:
  Record(const Tensor& result, std::span<const Input> inputs) : result_(impl(result)) {
    if (is_transforming()) refuse_proxies(inputs);
    if (thread_state.anomaly) check_forward(result_, worst_flaw(inputs));
    if (thread_state.grad && is_differentiable(result_.dtype) && may_have_edge(inputs)) connect(inputs);
  }
  Record(const Tensor& result, Inputs inputs) : Record(result, std::span(inputs.begin(), inputs.size())) {}

  explicit operator bool() const { return is_recorded(); }

  template <class Rule>
  void operator()(Rule rule) {
    result_.history.node = make_node(Node::Kind::op, result_, std::move(rule));
  }

 private:
  Impl& result_;
};

// For an op with several results. Its rule runs once, and reads Backward::grad(i) for each.
class JointRecord : public Recorder {
 public:
  JointRecord(std::span<const Tensor> results, std::span<const Input> inputs);

  explicit operator bool() const { return is_recorded(); }

  template <class Rule>
  void operator()(Rule rule) {
    attach(*make_node<JointNode>(Node::Kind::joint, impl(results_[0]), std::move(rule)));
  }

 private:
  void attach(JointNode& joint);

  std::span<const Tensor> results_;
};

// Everything that can fail comes before the kernel, so a write that throws has changed nothing. The rule sees only the
// target's part of the gradient, and if it gives input 0 nothing, the old value's gradient is zero.
class Write : public Recorder {
 public:
  // Refuses a leaf, a read-only tensor and a target that overlaps itself.
  Write(const Tensor& target, Inputs others);

  // Another thread may give the base of a view a history at any moment, by writing to another part of it.
  bool needs(size_t input) const { return Recorder::needs(input) || (input == 0 && root_ != &target_); }

  template <class Rule>
  void record(Rule rule) {
    chain_to_root(make_node(Node::Kind::write, base_of(target_), std::move(rule)));
  }

  template <class Kernel>
  void run(const Kernel& kernel) {
    target_.prepare_write();
    run_past_barrier(kernel);
  }
  template <class Kernel>
  void run_past_barrier(const Kernel& kernel) {
    kernel(target_.view());
    if (node_) publish_node();
    if (thread_state.anomaly) check_forward(target_, flaw_before_);
  }

 private:
  static Impl& base_of(Impl& t) { return t.history.base ? *t.history.base : t; }
  void connect_write(Inputs others);
  void chain_to_root(Ref<Node> node);
  void publish_node();

  Impl& target_;
  Impl* root_;
  Ref<Node> node_;
  Flaw flaw_before_ = Flaw::none;
};

// For the steps by which an op computes a result that it then records itself. While this lives, nothing is recorded,
// no tangent is carried, and DetectAnomaly looks away.
class Unrecorded {
 public:
  Unrecorded() : grad_(std::exchange(thread_state.grad, false)) {}
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;
  ~Unrecorded() {
    thread_state.grad = grad_;
    thread_state.is_unrecorded = was_unrecorded_;
  }

 private:
  bool grad_;
  bool was_unrecorded_ = std::exchange(thread_state.is_unrecorded, true);
  Unjudged unjudged_;
};

}  // namespace inlay::core
