#include "autograd/engine.h"

#include <algorithm>

#include "autograd/gradients.h"
#include "autograd/views.h"
#include "inlay/creation.h"

namespace inlay::core {
namespace {

[[noreturn]] void fail_second_pass(const Node& node) {
  fail("the graph of {} was freed by an earlier backward pass; give that pass {{.retain_graph = true}}", node.name);
}

// A long graph has left the cache by the time that it is run.
[[gnu::always_inline]] inline void prefetch(const Node* node) {
  for (size_t at = 0; node != nullptr && at < sizeof(Node); at += 64)
    __builtin_prefetch(reinterpret_cast<const std::byte*>(node) + at);
}

}  // namespace

Pass::Pass(const GradOptions& options)
    : options_(options),
      grad_mode_(detail::Mode::grad, options.create_graph),
      checks_anomalies_(thread_state.anomaly),
      anomaly_mode_(detail::Mode::anomaly, false) {
  options_.retain_graph |= options.create_graph;
}

void Pass::start_from(const Tensor& output, const Tensor& gradient) {
  Impl& from = impl(output);
  Node* node = edge(from);
  if (node == nullptr) fail("the output does not depend on any tensor that requires a gradient");
  if (node->consumed) fail_second_pass(*node);
  if (gradient.defined()) {
    if (gradient.shape() != from.shape())
      fail("the gradient has shape {}, but the output has {}", gradient.shape(), from.shape());
    require_device(gradient, from.device());
  } else if (from.numel() != 1) {
    fail("the output has shape {}; reduce it to one element, or pass a gradient of that shape", from.shape());
  } else if (is_complex(from.dtype)) {
    fail("the output is {}; make it real, or pass a gradient", from.dtype);
  }
  roots_.emplace_back(node);
  add_to(*node, fit(gradient.defined() ? gradient : ones_like(output), *node));
}

void Pass::run_to_leaves() {
  run();
  deliver();
  for (const Ref<Node>& root : roots_)
    if (!options_.retain_graph && root->kind != Node::Kind::leaf) root->consumed = true;
}

std::vector<Tensor> Pass::run_to(std::span<const Tensor> inputs) {
  std::vector<Ref<Node>> nodes;
  uint64_t oldest = UINT64_MAX;
  for (const Tensor& input : inputs) {
    Node* node = nodes.emplace_back(edge(impl(input))).get();
    if (node == nullptr) fail("input {} does not require a gradient", nodes.size() - 1);
    oldest = std::min(oldest, node->sequence);
    captured_[node];
  }
  find_needed(oldest);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!wants(nodes[i].get()) && !options_.allow_unused && !options_.materialize_grads)
      fail("the output does not depend on input {}; if that is expected, pass {{.allow_unused = true}}", i);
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

// A node is needed if it can be reached from a root, and is captured or leads to one that is.
void Pass::find_needed(uint64_t oldest) {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> reached;
  const auto reach = [&](const Ref<Node>& node) {
    if (node && node->sequence >= oldest && seen.insert(node.get()).second) reached.push_back(node.get());
  };
  std::ranges::for_each(roots_, reach);
  for (size_t next = 0; next < reached.size(); ++next) std::ranges::for_each(reached[next]->inputs, reach);

  std::ranges::sort(reached, {}, &Node::sequence);
  needed_.emplace();
  for (const Node* node : reached) {
    if (captured_.contains(node) ||
        std::ranges::any_of(node->inputs, [&](const auto& input) { return wants(input.get()); }))
      needed_->insert(node);
  }
}

void Pass::run() {
  while (!waiting_.empty()) {
    auto [node, grad] = std::move(waiting_.begin()->second);
    waiting_.erase(waiting_.begin());
    if (!grad.defined() || !wants(node.get())) continue;
    for (const Ref<Node>& input : node->inputs) prefetch(input.get());
    if (node->watchers) notify(*node, grad);
    if (needed_ && captured_.contains(node.get())) captured_[node.get()] = grad;
    if (std::ranges::none_of(node->inputs, [&](const auto& input) { return wants(input.get()); })) continue;

    const Span span(TraceEvent::Kind::gradient, node->name, node->caller);
    if (node->kind == Node::Kind::view) {
      run_view(static_cast<ViewNode&>(*node), std::move(grad));
      continue;
    }
    // Claimed before it runs, so that of two threads that share the node only one uses what it saved.
    const bool frees = !options_.retain_graph && node->has_saved();
    if (frees ? node->freed.exchange(true) : node->freed.load()) fail_second_pass(*node);
    run_rule(*node, std::move(grad));
    if (frees) node->free_saved();
  }
}

void Pass::notify(Node& node, Tensor& grad) {
  for (const auto& hook : std::vector(node.watchers->hooks)) {  // a copy, since a hook may add or remove hooks
    if (hook->removed) continue;
    grad = own(std::move(grad));  // so that a hook that writes to it changes no other gradient
    Tensor replacement = [&] {
      const OutsideScope outside;
      return hook->call(grad);
    }();
    if (!replacement.defined()) continue;
    if (replacement.shape() != node.shape)
      fail("a hook gave shape {} for a gradient of shape {}", replacement.shape(), node.shape);
    grad = fit(std::move(replacement), node);
  }
  if (needed_) return;
  if (auto slot = node.watchers->slot.lock(); slot && slot->collects == node.sequence)
    deliveries_.push_back({std::move(slot), grad});
}

// Whether a view's gradient may skip the views between it and its base, because nobody is looking at them.
bool Pass::reaches_base(const Node& node) {
  const Node* base = static_cast<const ViewNode&>(node).base;
  const Node *first = node.inputs[0].get(), *last = first;
  int length = 0;
  for (; last != base && !last->watchers && !captured_.contains(last) && !known_to_reach_.contains(last); ++length)
    last = last->inputs[0].get();
  const auto known = known_to_reach_.find(last);
  const bool reaches = last == base || (known != known_to_reach_.end() && known->second);
  // A loop that keeps taking the rest of a view makes a long chain, which must not be walked once for each link.
  for (constexpr int short_chain = 8; length > short_chain && first != last; first = first->inputs[0].get())
    known_to_reach_[first] = reaches;
  return reaches;
}

void Pass::run_view(ViewNode& view, Tensor grad) {
  const bool to_base = reaches_base(view);
  Node& whole = to_base ? *view.base : *view.inputs[0];
  Window window = to_base ? *view.window : *view.in_parent;
  if (window.layout.numel() == 0) return void(buffer_of(whole));

  window.layout = window.layout.without_repeats();
  grad = sum_to(std::move(grad), window.layout.shape);
  if (window.dtype == whole.dtype && window.layout.numel() == product(whole.shape)) {
    if (Tensor same = as_whole(grad, window.layout, whole.shape); same.defined()) {
      grad = Tensor();
      return add_to(whole, std::move(same));
    }
  }
  view_window(buffer_of(whole), window).add_(grad);
}

void Pass::run_rule(Node& node, Tensor grad) {
  const Flaw incoming = checks_anomalies_ ? flaw_of(impl(grad)) : Flaw::nan;
  Tensor whole;
  if (node.window) {
    whole = own(std::move(grad));
    grad = view_window(whole, *node.window);
  }
  const bool owned = whole.defined() || is_exclusive(grad);
  Backward backward(*this, node, std::move(grad), owned);
  node.apply(backward);

  Few<Tensor>& given = backward.given_;
  for (size_t i = whole.defined() ? 1 : 0; i < given.size(); ++i) {
    if (!given[i].defined() || !backward.wants(i)) continue;
    given[i] = fit(std::move(given[i]), *node.inputs[i]);
    if (whole.defined() && impl(given[i]).storage.get() == impl(whole).storage.get()) given[i] = given[i].clone();
  }
  if (node.kind == Node::Kind::write && backward.wants(0)) {
    if (whole.defined()) {
      const Tensor& part = backward.grad_;
      if (!given[0].defined()) {
        part.zero_();
      } else if (&impl(given[0]) != &impl(part)) {
        part.copy_(given[0]);
      }
      given[0] = std::move(whole);
    } else if (!given[0].defined()) {
      given[0] = zeros({}, {node.dtype, node.device}).expand(node.shape);
    }
  }

  backward.grad_ = Tensor();  // so that a gradient that is passed straight on can be owned again
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i].defined() || !backward.wants(i)) continue;
    if (checks_anomalies_) check_backward(node, given[i], incoming);
    add_to(*node.inputs[i], std::move(given[i]));
  }
}

Tensor& Pass::gradient_of(Node& node) {
  Waiting& entry = waiting_[node.sequence];
  if (!entry.node) entry.node = &node;
  return entry.grad;
}

void Pass::add_to(Node& node, Tensor grad) {
  forget_base(grad);
  Tensor& total = gradient_of(node);
  if (!total.defined()) {
    total = std::move(grad);
  } else if (is_exclusive(total)) {
    total.add_(grad);
  } else {
    total = is_exclusive(grad) ? grad.add_(total) : total + grad;
  }
}

const Tensor& Pass::buffer_of(Node& node) {
  Tensor& total = gradient_of(node);
  if (!total.defined()) {
    total = zeros(node.shape, {node.dtype, node.device});
  } else if (!is_exclusive(total)) {
    total = total.clone();
  }
  return total;
}

// In two steps, of which only the first allocates.
void Pass::deliver() {
  for (Delivery& delivery : deliveries_) delivery.grad = own(std::move(delivery.grad));
  const std::lock_guard lock(gradient_lock());
  for (Delivery& delivery : deliveries_) {
    const Tensor& before = delivery.slot->grad;
    if (!before.defined()) continue;
    delivery.adds_in_place = !options_.create_graph && !before.requires_grad() && before.is_contiguous();
    if (delivery.adds_in_place) {
      impl(before).prepare_write();
    } else {
      delivery.grad.add_(before);
    }
  }
  for (Delivery& delivery : deliveries_) {
    if (delivery.adds_in_place) {
      delivery.slot->grad.add_(delivery.grad);
    } else {
      std::swap(delivery.slot->grad, delivery.grad);
    }
  }
}

bool Backward::wants(size_t input) const { return pass_.wants(node_.inputs[input].get()); }

bool Backward::has_buffer(size_t input) const {
  const Node& node = *node_.inputs[input];
  return node.kind == Node::Kind::view || pass_.waiting_.contains(node.sequence);
}

Tensor Backward::buffer(size_t input) {
  Node& node = *node_.inputs[input];
  const bool is_window = node.kind == Node::Kind::view && !node.watchers && !pass_.captured_.contains(&node) &&
                         pass_.reaches_base(node) && !node.window->layout.may_overlap_itself();
  return is_window ? view_window(pass_.buffer_of(*static_cast<ViewNode&>(node).base), *node.window)
                   : pass_.buffer_of(node);
}

}  // namespace inlay::core
