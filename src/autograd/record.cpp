#include "autograd/record.h"

#include <algorithm>
#include <array>

namespace inlay::core {
namespace {

Node* edge_of(const Input& input) { return input.tensor != nullptr ? edge(*input.tensor) : nullptr; }

// The rule of a write that puts input 1 in a window of input 0.
struct Replace {
  void operator()(Backward& b) const { b.give(1, b.grad()); }
};

}  // namespace

void refuse_proxies(std::span<const Input> inputs) {
  for (const Input& input : inputs) {
    if (input.tensor != nullptr) input.tensor->storage->require_elements();
  }
}

void Recorder::connect(std::span<const Input> inputs) {
  edges_.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    edges_[i] = edge_of(inputs[i]);
    if (needs(i)) is_recorded_ = true;
  }
}

JointRecord::JointRecord(std::span<const Tensor> results, std::span<const Input> inputs) : results_(results) {
  if (is_transforming()) refuse_proxies(inputs);
  bool has_gradient = false;
  for (const Tensor& result : results) {
    if (thread_state.anomaly) check_forward(impl(result), worst_flaw(inputs));
    if (is_differentiable(result.dtype())) has_gradient = true;
  }
  if (thread_state.grad && has_gradient && may_have_edge(inputs)) connect(inputs);
}

void JointRecord::attach(JointNode& joint) {
  joint.parts.resize(results_.size());
  for (size_t index = 0; index < results_.size(); ++index) {
    Impl& result = impl(results_[index]);
    if (is_differentiable(result.dtype)) result.history.node = joint.part(index, result);
  }
}

Write::Write(const Tensor& target, Inputs others) : target_(impl(target)), root_(&target_) {
  require_writable(target_);
  for (const Impl* view = &target_; view->history.base; view = view->history.base.get()) {
    if (is_left_behind(*view))
      fail("this view is from before its module's to() or loading, so the write would be lost; take the view again");
  }
  if (target_.layout.may_overlap_itself())
    fail("the target, of shape {} and strides {}, overlaps itself, as an expanded tensor does; clone() it first",
         target_.shape(), target_.layout.strides);
  for (const Input& value : others) require_storable(value, target_.dtype);
  if (thread_state.anomaly) flaw_before_ = std::max(worst_flaw(std::array{Input(target)}), worst_flaw(others));
  if (!thread_state.grad || !is_differentiable(target_.dtype)) return;

  while (root_->history.base) root_ = root_->history.base.get();
  if (root_->history.node.load() != nullptr || may_have_edge(others)) connect_write(others);
}

[[gnu::noinline]] void Write::connect_write(Inputs others) {
  const Node* root_node = root_->history.node.load();
  is_recorded_ = root_node != nullptr || std::ranges::any_of(others, edge_of);
  if (!is_recorded_) return;
  const bool is_view = root_ != &target_;
  if (root_node != nullptr && root_node->kind == Node::Kind::leaf)
    fail("cannot write to {}a leaf that requires a gradient; do it under NoGrad, or write to a clone()",
         is_view ? "a view of " : "");
  if (is_view && root_->layout.may_overlap_itself())
    fail("cannot record a write to part of a tensor that overlaps itself; clone() it first");

  // A view made under NoGrad has no node, but a rule that saves its old value needs one.
  if (root_node != nullptr && is_view && !target_.history.node) target_.history.base_sequence = 0;
  edges_.resize(1 + others.size());
  edges_[0] = edge(base_of(target_));
  std::ranges::transform(others, edges_.begin() + 1, edge_of);
}

// Where the base is itself a view, each base in turn has its window replaced. See Note [View history].
void Write::chain_to_root(Ref<Node> node) {
  if (target_.history.base) node->window = std::make_unique<Window>(window_in_base(target_));
  for (Impl* view = &base_of(target_); view != root_; view = view->history.base.get()) {
    Edges edges(2);
    edges[0] = edge(*view->history.base);
    edges[1] = std::move(node);
    node = make_ref<RuleNode<Replace>>(Node::Kind::write, *view->history.base, std::move(edges), Replace());
    node->window = std::make_unique<Window>(window_in_base(*view));
  }
  prepare_node(*root_, *node);
  node_ = std::move(node);
}

void Write::publish_node() {
  // Threads that write to different parts of one tensor take turns here, each following on from the last.
  static constinit SpinLock turns;
  std::unique_lock turn(turns, std::defer_lock);
  if (root_ != &target_) {
    turn.lock();
    node_->set_input(0, root_->history.node);
  }
  // Newer than the views and reads that the rule and the eviction have made of the old value. It then runs before
  // them, and hands on the buffer that they add into.
  node_->sequence = next_sequence();
  set_node(*root_, std::move(node_));
}

}  // namespace inlay::core
