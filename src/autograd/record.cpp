#include "autograd/record.h"

#include <algorithm>
#include <array>

namespace inlay::core {
namespace {

Node* edge_of(const Input& input) { return input.tensor != nullptr ? edge(*input.tensor) : nullptr; }

}  // namespace

void Record::connect(std::span<const Input> inputs) {
  edges_.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    edges_[i] = edge_of(inputs[i]);
    recorded_ |= needs(i);
  }
}

Write::Write(const Tensor& target, Inputs others) : target_(impl(target)), root_(&target_) {
  if (target_.is_read_only) fail("a custom function cannot write to its inputs or its saved output; clone() first");
  if (target_.layout.may_overlap_itself())
    fail("the target, of shape {} and strides {}, overlaps itself, as an expanded tensor does; clone() it first",
         target_.shape(), target_.layout.strides);
  if (thread_state.anomaly) flaw_before_ = std::max(worst_flaw(std::array{Input(target)}), worst_flaw(others));
  if (!thread_state.grad || !is_differentiable(target_.dtype)) return;

  while (root_->history.base) root_ = root_->history.base.get();
  if (root_->history.node || may_have_edge(others)) connect(others);
}

[[gnu::noinline]] void Write::connect(Inputs others) {
  const Node* root = root_->history.node.get();
  recorded_ = root != nullptr || std::ranges::any_of(others, edge_of);
  if (!recorded_) return;
  if (root != nullptr && root->kind == Node::Kind::leaf)
    fail("cannot write to {}a leaf that requires a gradient; do it under NoGrad, or write to a clone()",
         root_ == &target_ ? "" : "a view of ");
  if (root_ != &target_ && root_->layout.may_overlap_itself())
    fail("cannot record a write to part of a tensor that overlaps itself; clone() it first");

  // A view made under NoGrad has no node, but a rule that saves its old value needs one.
  if (root != nullptr && target_.history.base && !target_.history.node) target_.history.base_sequence = 0;
  edges_.resize(1 + others.size());
  edges_[0] = edge(base(target_));
  std::ranges::transform(others, edges_.begin() + 1, edge_of);
}

void Write::chain_to_root(Ref<Node> node) {
  if (target_.history.base) node->window = std::make_unique<Window>(window_in_base(target_));
  for (Impl* view = &base(target_); view != root_; view = view->history.base.get()) {
    const auto replace = [](Backward& b) { b.give(1, b.grad()); };
    Edges edges(2);
    edges[0] = edge(*view->history.base);
    edges[1] = std::move(node);
    node = make_ref<RuleNode<std::decay_t<decltype(replace)>>>(Node::Kind::write, *view->history.base, std::move(edges),
                                                               replace);
    node->window = std::make_unique<Window>(window_in_base(*view));
  }
  prepare_node(*root_, *node);
  node_ = std::move(node);
}

void Write::finish() {
  if (node_) {
    // Newer than the views and reads that the rule and the eviction have made of the old value. It then runs before
    // them, and hands on the buffer that they add into.
    node_->sequence = next_sequence();
    set_node(*root_, std::move(node_));
  }
  if (thread_state.anomaly) check_forward(target_, flaw_before_);
}

}  // namespace inlay::core
