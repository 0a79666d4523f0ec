// How each kind of node passes its gradient on. See Note [The engine owns gradient buffers].
#include <algorithm>
#include <cassert>

#include "autograd/engine.h"
#include "autograd/gradients.h"
#include "autograd/views.h"
#include "inlay/creation.h"
#include "lazy/lazy.h"

namespace inlay::core {
namespace {

const Node* parent_of(const Node* view) { return view->inputs[0].get(); }

}  // namespace

// Whether a view's gradient may skip the views between it and its base, because nobody is looking at them.
bool Pass::reaches_base(const ViewNode& view) {
  // Up the chain of parents, as far as the first that settles the matter.
  const Node* stop = parent_of(&view);
  int steps = 0;
  while (stop != view.base && !is_watched(*stop) && !known_to_reach_.contains(stop)) {
    stop = parent_of(stop);
    ++steps;
  }
  const auto known = known_to_reach_.find(stop);
  const bool reaches = stop == view.base || (known != known_to_reach_.end() && known->second);

  // A loop that keeps taking the rest of a view makes a long chain, which must not be walked once for each link.
  constexpr int short_chain = 8;
  if (steps > short_chain) {
    for (const Node* link = parent_of(&view); link != stop; link = parent_of(link)) known_to_reach_[link] = reaches;
  }
  return reaches;
}

void Pass::run_view(ViewNode& view, Tensor grad) {
  const bool to_base = reaches_base(view);
  Node& whole = to_base ? *view.base : *view.inputs[0];
  Window window = to_base ? *view.window : *view.in_parent;
  if (window.layout.numel() == 0) {
    buffer_of(whole);  // an empty view still gives the whole a gradient, of zeros
    // They keep its history, so that a rank with an empty part reaches the same nodes as the others at the next order.
    if (thread_state.grad && grad.requires_grad()) add_to(whole, fit(grad.sum().expand(whole.shape), whole));
    return;
  }

  window.layout = window.layout.without_repeats();
  grad = sum_to(std::move(grad), window.layout.shape);
  const bool shows_all = window.dtype == whole.dtype && window.layout.numel() == product(whole.shape) &&
                         !window.layout.may_overlap_itself();
  Tensor of_whole = shows_all ? as_whole(grad, window.layout, whole.shape) : Tensor();
  if (of_whole.defined()) {
    grad = Tensor();  // so that the gradient can be owned again
    add_to(whole, std::move(of_whole));
  } else {
    add_into(view_window(buffer_of(whole), window), grad);
  }
}

void Pass::run_part(PartNode& part, Tensor grad) {
  std::vector<Tensor>& grads = waiting_for(part.joint()).grads;
  grads.resize(part.joint().parts.size());
  // Two nodes have stood for one result if the first was let go in the meantime.
  Tensor& total = grads[part.index];
  total = total.defined() ? total + grad : std::move(grad);
}

void Pass::run_joint(JointNode& joint, std::span<const Tensor> grads) {
  Flaw incoming = Flaw::none;
  for (const Tensor& grad : grads) {
    if (unjudged_.was_judging() && grad.defined()) incoming = std::max(incoming, flaw_of(impl(grad)));
  }
  Backward backward(*this, joint, grads);
  apply(joint, backward);
  pass_on(joint, backward, incoming);
}

void Pass::run_rule(Node& node, Tensor grad) {
  const Flaw incoming = unjudged_.was_judging() ? flaw_of(impl(grad)) : Flaw::none;
  const bool owned = is_exclusive(grad);
  Backward backward(*this, node, std::move(grad), owned);
  apply(node, backward);
  const bool replaced_all = node.kind == Node::Kind::write && !backward.given_[0].defined();
  if (replaced_all && backward.wants(0)) backward.give(0, zeros({}, {node.dtype, node.device}).expand(node.shape));
  pass_on(node, backward, incoming);
}

// For a write through a view. The rule sees only the window, and the rest of `whole` goes to the old value as it is.
void Pass::run_rule_on_window(Node& node, Tensor whole) {
  const Flaw incoming = unjudged_.was_judging() ? flaw_of(impl(whole)) : Flaw::none;
  Tensor part = view_window(whole, *node.window);
  Backward backward(*this, node, part, true);
  apply(node, backward);

  Few<Tensor>& given = backward.given_;
  for (size_t i = 1; i < given.size(); ++i) {
    const bool shows_whole = given[i].defined() && impl(given[i]).storage.get() == impl(whole).storage.get();
    if (shows_whole) given[i] = given[i].clone();
    if (given[i].defined()) impl(given[i]).storage->complete();  // or it would keep the whole from being owned again
  }
  if (backward.wants(0)) {
    if (!given[0].defined()) {
      part.zero_();
    } else if (&impl(given[0]) != &impl(part)) {
      part.copy_(given[0]);
    }
    given[0] = std::move(whole);
  }
  part = Tensor();  // so that the whole can be owned again
  pass_on(node, backward, incoming);
}

// Leaves each gradient that is wanted in the shape, dtype and device of its input, and drops the others.
void Pass::apply(Node& node, Backward& backward) {
  const RuleUse use(node, !options_.retain_graph);
  if (!use.is_granted()) fail_second_pass(node);
  const Scope scope("gradient rule", {}, untraced);
  if (node.may_be_singular && !is_probe_) {
    if (auto live = live_points_.extract(&node)) backward.live_points_ = std::move(live.mapped());
  }
  node.apply(backward);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Tensor& given = backward.given_[i];
    const bool is_of_window = i == 0 && node.window;
    if (!given.defined() || is_of_window) continue;
    given = backward.wants(i) ? fit(std::move(given), *node.inputs[i]) : Tensor();
  }
}

void Pass::pass_on(Node& node, Backward& backward, Flaw incoming) {
  backward.grad_ = Tensor();  // so that a gradient that is passed straight on can be owned again
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Tensor& given = backward.given_[i];
    if (!given.defined() || !backward.wants(i)) continue;
    if (unjudged_.was_judging()) check_backward(node, given, incoming);
    add_to(*node.inputs[i], std::move(given));
  }
}

Pass::Waiting& Pass::waiting_for(Node& node) {
  auto place = waiting_.lower_bound(node.sequence);
  if (place != waiting_.end() && place->first == node.sequence) return place->second;
  if (spare_entry_) {
    spare_entry_.key() = node.sequence;
    place = waiting_.insert(place, std::move(spare_entry_));
  } else {
    place = waiting_.try_emplace(place, node.sequence);
  }
  Waiting& entry = place->second;
  entry.node = &node;
  if (node.kind == Node::Kind::leaf && node.is_awaited()) has_met_awaited_leaf_ = true;
  return entry;
}

void Pass::add_to(Node& node, Tensor grad) {
  assert(impl(grad).shape() == node.shape && impl(grad).dtype == node.dtype && impl(grad).device() == node.device);
  forget_base(grad);
  Tensor& total = waiting_for(node).grad;
  if (!total.defined()) {
    // A leaf's gradient waits for the end of the pass, and must not keep what it is computed from until then.
    if (node.kind == Node::Kind::leaf) impl(grad).storage->complete();
    total = std::move(grad);
    return;
  }
  if (is_half(node.dtype)) total = total.to(float32);
  if (!impl(total).is_lazy() && is_exclusive(total)) {
    total.add_(grad);
  } else if (!impl(grad).is_lazy() && is_exclusive(grad) && !is_half(node.dtype)) {
    total = grad.add_(total);
  } else {
    total = total + grad;
    if (node.kind == Node::Kind::leaf) impl(total).storage->complete();
  }
}

const Tensor& Pass::buffer_of(Node& node) {
  Tensor& total = waiting_for(node).grad;
  if (!total.defined()) total = zeros(node.shape, {node.dtype, node.device});
  if (impl(total).dtype != node.dtype) total = total.to(node.dtype);
  if (!is_exclusive(total)) total = total.clone();
  assert(impl(total).layout.is_row_major() && "windows count from a row-major gradient");
  return total;
}

bool Backward::wants(size_t input) const { return pass_.wants(node_.inputs[input].get()); }

Tensor Backward::result(const Saved& saved, size_t index) const {
  Tensor value = saved.with_node(nullptr);
  Impl& elements = impl(value);
  if (!first_order() && is_differentiable(elements.dtype))
    elements.history.node = static_cast<JointNode&>(node_).part(index, elements);
  return value;
}

bool Backward::has_buffer(size_t input) const {
  const Node& node = *node_.inputs[input];
  return node.kind == Node::Kind::view || pass_.waiting_.contains(node.sequence);
}

Tensor Backward::buffer(size_t input) {
  Node& node = *node_.inputs[input];
  if (node.kind != Node::Kind::view || pass_.is_watched(node)) return pass_.buffer_of(node);
  const auto& view = static_cast<const ViewNode&>(node);
  if (view.window->layout.may_overlap_itself() || !pass_.reaches_base(view)) return pass_.buffer_of(node);
  return view_window(pass_.buffer_of(*view.base), *view.window);
}

}  // namespace inlay::core
