#include "autograd/engine.h"

#include <algorithm>
#include <cassert>

#include "autograd/gradients.h"
#include "autograd/views.h"
#include "inlay/creation.h"

namespace inlay::core {
namespace {

// A long graph has left the cache by the time that it is run.
[[gnu::always_inline]] inline void prefetch(const Node* node) {
  constexpr size_t cache_line = 64;
  if (node == nullptr) return;
  for (size_t at = 0; at < sizeof(Node); at += cache_line)
    __builtin_prefetch(reinterpret_cast<const std::byte*>(node) + at);
}

Tensor call_outside(const Hook& hook, const Tensor& grad) {
  impl(grad).storage->require_elements();  // a hook sees each pass of a batch by itself
  const OutsideScope outside;
  return hook.call(grad);
}

}  // namespace

void fail_second_pass(const Node& node) {
  fail("the graph of {} was freed by an earlier backward pass; give that pass {{.retain_graph = true}}", node.name);
}

Pass::Pass(const GradOptions& options) : options_(options), grad_mode_(detail::Mode::grad, options.create_graph) {
  if (options.create_graph) options_.retain_graph = true;
}

Pass::Pass(const Backward& outer) : Pass(GradOptions{.create_graph = !Backward::first_order()}) {
  is_probe_ = outer.is_probe();
  live_at_root_ = outer.live_points_;
}

void fail_unused_input(size_t input) {
  fail("the output does not depend on input {}; if that is expected, pass {{.allow_unused = true}}", input);
}

Tensor first_gradient(const Tensor& output, const Tensor& gradient) {
  const Impl& from = impl(output);
  if (gradient.defined()) {
    if (gradient.shape() != from.shape())
      fail("the gradient has shape {}, but the output has {}", gradient.shape(), from.shape());
    require_device(gradient, from.device());
  } else if (from.numel() != 1) {
    fail("the output has shape {}; reduce it to one element, or pass a gradient of that shape", from.shape());
  } else if (is_complex(from.dtype)) {
    fail("the output is {}; make it real, or pass a gradient", from.dtype);
  }
  return gradient.defined() ? gradient : ones_like(output);
}

void Pass::start_from(const Tensor& output, const Tensor& gradient) {
  impl(output).storage->require_elements();
  Node* node = edge(impl(output));
  if (node == nullptr) fail("the output does not depend on any tensor that requires a gradient");
  if (node->consumed) fail_second_pass(*node);
  Tensor first = first_gradient(output, gradient);
  roots_.emplace_back(node);
  add_to(*node, fit(std::move(first), *node));
}

void Pass::run_to_leaves() {
  collectors_ = collectors_under(roots_);
  try {
    for (const auto& collector : collectors_) collector->begin(this);
    run();
    for (const auto& collector : collectors_) collector->finish();
    deliveries_.deliver();
  } catch (...) {
    for (const auto& collector : collectors_) collector->abandon(this, std::current_exception());
    throw;
  }
  for (const auto& collector : collectors_) collector->deliver();
  if (options_.retain_graph) return;
  for (const Ref<Node>& root : roots_) {
    if (root->kind != Node::Kind::leaf) root->consumed = true;
  }
}

std::vector<Tensor> Pass::run_to(std::span<const Tensor> inputs) {
  std::vector<Ref<Node>> nodes;
  uint64_t oldest = UINT64_MAX;
  for (const Tensor& input : inputs) {
    Node* node = edge(impl(input));
    if (node == nullptr) fail("input {} does not require a gradient", nodes.size());
    nodes.emplace_back(node);
    oldest = std::min(oldest, node->sequence);
    captured_.try_emplace(node);
  }
  find_needed(oldest);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!wants(nodes[i].get()) && !options_.allow_unused && !options_.materialize_grads) fail_unused_input(i);
  }
  run();

  std::vector<Tensor> gradients;
  for (size_t i = 0; i < nodes.size(); ++i) {
    Tensor& gradient = captured_[nodes[i].get()];
    if (gradient.defined()) {
      gradient = own(std::move(gradient));
    } else if (wants(nodes[i].get()) || options_.materialize_grads) {
      gradient = zeros_like(inputs[i]);
    }
    gradients.push_back(gradient);
  }
  return gradients;
}

std::vector<Tensor> Pass::run_until(std::span<const Ref<Node>> nodes) {
  stops_at_captured_ = true;
  uint64_t oldest = UINT64_MAX;
  for (const Ref<Node>& node : nodes) {
    oldest = std::min(oldest, node->sequence);
    captured_.try_emplace(node.get());
  }
  find_needed(oldest);
  run();
  std::vector<Tensor> gradients;
  for (const Ref<Node>& node : nodes) gradients.push_back(std::move(captured_[node.get()]));
  return gradients;
}

// A node is needed if it can be reached from a root, and is captured or leads to one that is.
void Pass::find_needed(uint64_t oldest) {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> reached;
  const auto reach = [&](const Ref<Node>& node) {
    if (!node || node->sequence < oldest) return;
    if (seen.insert(node.get()).second) reached.push_back(node.get());
  };
  std::ranges::for_each(roots_, reach);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (!stops_at(*reached[next])) std::ranges::for_each(reached[next]->inputs, reach);
  }

  std::ranges::sort(reached, {}, &Node::sequence);
  needed_.emplace();
  for (const Node* node : reached) {
    const bool is_sought = captured_.contains(node) || singular_points_.contains(node);
    if (is_sought || wants_an_input_of(*node)) needed_->insert(node);
  }
}

bool Pass::wants_an_input_of(const Node& node) const {
  return std::ranges::any_of(node.inputs, [&](const Ref<Node>& input) { return wants(input.get()); });
}

void Pass::run() {
  find_live_points();
  while (!waiting_.empty()) {
    auto [node, grad, grads] = take_next();
    const bool has_gradient = grad.defined() || !grads.empty();
    if (!has_gradient || !wants(node.get())) continue;
    for (const Ref<Node>& input : node->inputs) {
      assert((!input || input->sequence < node->sequence) && "see Note [Newest first]");
      prefetch(input.get());
    }
    if (stops_at(*node)) {
      captured_[node.get()] = std::move(grad);
      continue;
    }
    if (grad.defined() && impl(grad).dtype != node->dtype) grad = grad.to(node->dtype);
    if (is_probe_) {
      note_probe(*node, grad);
    } else if (node->watchers) {
      show_to_watchers(*node, grad);
    }
    if (needed_ && captured_.contains(node.get())) captured_[node.get()] = grad;
    if (!wants_an_input_of(*node)) continue;

    if (node->kind == Node::Kind::part) {
      run_part(static_cast<PartNode&>(*node), std::move(grad));
      continue;
    }
    Span span;
    if (!is_probe_) span.open(TraceEvent::Kind::gradient, node->name, node->caller);
    if (node->kind == Node::Kind::view) {
      run_view(static_cast<ViewNode&>(*node), std::move(grad));
    } else if (node->kind == Node::Kind::joint) {
      run_joint(static_cast<JointNode&>(*node), grads);
    } else if (node->window) {
      run_rule_on_window(*node, own(std::move(grad)));
    } else {
      run_rule(*node, std::move(grad));
    }
  }
}

Pass::Waiting Pass::take_next() {
  if (has_met_awaited_leaf_ && !leaf_schedule_) {
    std::vector<const Node*> nodes;
    nodes.reserve(waiting_.size());
    for (const auto& [sequence, waiting] : waiting_) nodes.push_back(waiting.node.get());
    leaf_schedule_.emplace(nodes);
  }
  if (leaf_schedule_) {
    while (const uint64_t leaf = leaf_schedule_->take_complete(waiting_.begin()->first)) {
      if (waiting_.contains(leaf)) return std::move(waiting_.extract(leaf).mapped());
    }
  }
  spare_entry_ = waiting_.extract(waiting_.begin());
  return std::exchange(spare_entry_.mapped(), {});
}

void Pass::show_to_watchers(Node& node, Tensor& grad) {
  const auto hooks = node.watchers->hooks;  // a copy, since a hook may add or remove hooks
  for (const auto& [id, hook] : hooks) {
    if (hook->removed) continue;
    grad = own(std::move(grad));  // so that a hook that writes to it changes no other gradient
    Tensor replacement = call_outside(*hook, grad);
    if (!replacement.defined()) continue;
    if (replacement.shape() != node.shape)
      fail("a hook gave shape {} for a gradient of shape {}", replacement.shape(), node.shape);
    grad = fit(std::move(replacement), node);
  }
  if (needed_) return;  // grad() gives its gradients to the caller
  std::shared_ptr<GradSlot> slot = node.watchers->slot.lock();
  if (!slot || slot->collects != node.sequence) return;
  const std::shared_ptr<Collector> collector = slot->collector.lock();
  if (collector && std::ranges::count(collectors_, collector) > 0) {
    collector->take(slot->index_in_collector, grad);
  } else {
    deliveries_.add(std::move(slot), grad);
  }
}

}  // namespace inlay::core
