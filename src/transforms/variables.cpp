#include "transforms/variables.h"

#include <algorithm>
#include <unordered_set>

#include "autograd/engine.h"
#include "autograd/record.h"
#include "inlay/creation.h"

namespace inlay::core {
namespace {

Tensor as_it_is(const Tensor& t) { return t; }
Tensor plain_detach(const Tensor& t) { return t.detach(); }

Tensor behind_own_node(const Tensor& t) {
  Tensor alias = t.detach();
  if (Record record{alias, {t}}) record([](Backward& b) { b.give(0, b.grad()); });
  return alias;
}

Level& outermost_level() {
  Level* level = thread_state.level;
  while (level->outer) level = level->outer.get();
  return *level;
}

void note_leaf(const Tensor& t) {
  Tensors& leaves = outermost_level().leaves;
  if (leaves.size() == leaves.capacity())
    std::erase_if(leaves, [](const Tensor& leaf) { return !impl(leaf).is_shared(); });
  const auto is_it = [&](const Tensor& leaf) { return &impl(leaf) == &impl(t); };
  if (std::ranges::none_of(leaves, is_it)) leaves.push_back(handle_of(impl(t)));
}

[[noreturn]] void fail_outside_leaf(const Level& level) {
  fail("within {}, this would write to the grad() of a tensor from outside the function; use grad(f) or grad(y, {{x}})",
       level.name());
}

// Its node would be that of one use of the view, since views of a proxy are made anew for each op.
void refuse_view(const Tensor& input, size_t place) {
  const Proxy* proxy = proxy_of(input);
  if (proxy == nullptr) return;
  if (impl(input).history.base)
    fail("within {}, input {} cannot be a view; clone() it, and compute the output from that", proxy->level->name(),
         place);
  if (is_ragged(input) || proxy->is_settled)
    fail("within {}, input {} cannot be a read under a batched mask; take the gradient by the whole tensor",
         proxy->level->name(), place);
}

// It shows the proxy's memory, which must then not be the caller's. One with a graph keeps its node, and gives a copy.
Tensor detached_value(const Level& level, const Tensor& t) {
  const Under under(level);
  Proxy& proxy = *proxy_of(t);
  if (!proxy.is_own && has_history(t)) return lazy_clone(value_of(level, t).detach());
  if (!proxy.is_own) {
    const Override with_their_tangents(thread_state.is_unrecorded, false);
    proxy.value = lazy_clone(proxy.value);
    proxy.tangent = lazy_clone(proxy.tangent);
    proxy.is_own = true;
  }
  return value_of(level, t).detach();
}

Tensor checked_gradient(const Tensor& output, const Tensor& gradient) {
  innermost_level({output, gradient});
  if (edge(impl(holder_of_history(output))) == nullptr)
    fail("the output does not depend on any tensor that requires a gradient");
  return first_gradient(output, gradient);
}

}  // namespace

void for_each_part(const Tensor& t, const std::function<void(const Tensor&)>& visit) {
  if (const Proxy* proxy = proxy_of(t)) {
    for_each_part(proxy->value, visit);
    for_each_part(proxy->tangent, visit);
  } else if (t.defined()) {
    visit(t);
  }
}

bool has_history(const Tensor& t) {
  if (const Proxy* proxy = proxy_of(t)) return has_history(proxy->value) || has_history(proxy->tangent);
  return t.defined() && edge(impl(t)) != nullptr;
}

Tensor without_history(const Tensor& t) { return has_history(t) ? remade(t, plain_detach, plain_detach) : t; }

Tensor with_own_node(const Tensor& t) { return remade(t, behind_own_node, as_it_is); }

Tensor copy_as_leaf(const Tensor& t) {
  const auto copy = [](const Tensor& part) { return part.detach().clone(); };
  return remade(
      t, [&](const Tensor& part) { return copy(part).requires_grad_(); }, copy, Memory::own);
}

Tensor batched_like(const Tensor& t, const Tensors& peers) {
  Tensors all = peers;
  all.push_back(t);
  Level* level = innermost_level(all);
  if (level == nullptr) return t;
  const Under under(*level);
  Tensors parts = values_of(*level, peers);
  if (level->is_vmap()) {
    const Tensor value = with_batch_axis(*level, is_of(*level, t) ? t : t.contiguous());
    return batched(*level, batched_like(value, parts), Memory::shared);
  }
  for (const Tensor& peer : all) parts.push_back(tangent_of(*level, peer));
  return dual(*level, batched_like(value_of(*level, t), parts), live_tangent_of(*level, t), Memory::shared);
}

Tensor batched_everywhere(const Tensor& t) {
  const Shape sizes = batch_sizes();
  return sizes.empty() ? t : batched_like(t, {as_samples(empty(joined(sizes, {0})))});
}

Tensor variable(const Tensor& t, Past past) {
  const EnableGrad recorded;
  const auto of_plain = [past](const Tensor& part) {
    return past == Past::kept && part.requires_grad() ? behind_own_node(part) : part.detach().requires_grad_();
  };
  return remade(t, of_plain, past == Past::kept ? as_it_is : plain_detach);
}

Tensor call_differentiated(const std::function<Tensor(Tensor)>& f, const Tensor& x) {
  const Override differentiated(thread_state.is_differentiated, true);
  const OutsideScope outside;
  return f(x);
}

void walk_graph(const Tensors& tensors, const std::function<bool(Node&)>& visit) {
  std::unordered_set<const Node*> seen;
  std::vector<Node*> open;
  const auto reach = [&](Node* node) {
    if (node != nullptr && seen.insert(node).second) open.push_back(node);
  };
  for (const Tensor& t : tensors) for_each_part(t, [&](const Tensor& part) { reach(edge(impl(part))); });
  while (!open.empty()) {
    Node* node = open.back();
    open.pop_back();
    if (!visit(*node)) continue;
    for (const Ref<Node>& input : node->inputs) reach(input.get());
  }
}

Tensor holder_of_history(const Tensor& proxy) {
  const Proxy* parts = proxy_of(proxy);
  return parts != nullptr ? holder_of_history(parts->value) : proxy;
}

bool has_tangent(const Tensor& t) {
  const Proxy* proxy = proxy_of(t);
  if (proxy == nullptr || thread_state.is_unrecorded) return false;
  return proxy->tangent.defined() || has_tangent(proxy->value);
}

Tensor detached_proxy(const Tensor& proxy) {
  settle_dense_read(proxy);
  if (is_ragged(proxy)) {
    Proxy parts = *proxy_of(proxy);
    parts.value = parts.value.detach();
    return with_proxy(std::move(parts), impl(proxy).shape(), impl(proxy));
  }
  Level& level = *innermost_level({proxy});
  if (!level.is_vmap()) return detached_value(level, proxy);
  const Impl& t = impl(proxy);
  const Proxy& parts = *t.storage->proxy();
  Ref<Storage> storage = Storage::reserve(t.device(), t.storage->bytes());
  storage->set_proxy({.level = &level, .value = parts.value.detach(), .is_own = parts.is_own, .is_detached = true});
  return wrap({std::move(storage), t.layout, t.dtype});
}

// Each sample needs a gradient of its own, so a leaf that is made within vmap is batched from the start.
bool set_leaf_in_transform(const Tensor& t, bool wanted) {
  Impl& self = impl(t);
  if (!is_differentiable(self.dtype)) return false;
  const bool is_proxy = innermost_level({t}) != nullptr;
  if (wanted == (edge(impl(holder_of_history(t))) != nullptr)) return true;
  if (!wanted) {
    if (!is_proxy || !t.is_leaf()) return false;
    rebind(self, without_history(t));
    return true;
  }
  if (!is_proxy && !outermost_level().has_made(self.serial)) return false;
  note_leaf(t);
  const Tensor samples = thread_state.level->has_made(self.serial) ? batched_everywhere(t) : t;
  if (proxy_of(samples) == nullptr) return false;
  rebind(self, copy_as_leaf(samples));
  return true;
}

Tensors grad_of_proxies(const Tensors& outputs, const Tensors& inputs, const Tensors& output_gradients,
                        const GradOptions& options) {
  Backprop job = {outputs, {}, inputs, options};
  for (size_t i = 0; i < outputs.size(); ++i)
    job.gradients.push_back(checked_gradient(outputs[i], output_gradients[i]));
  for (size_t i = 0; i < inputs.size(); ++i) refuse_view(inputs[i], i);
  Tensors gradients = backpropagate(job);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (gradients[i].defined()) continue;
    if (options.materialize_grads) {
      gradients[i] = zeros_like(inputs[i]);
    } else if (!options.allow_unused) {
      fail_unused_input(i);
    }
  }
  return gradients;
}

void backward_of_proxy(const Tensor& output, const Tensor& gradient, const GradOptions& options) {
  Backprop job = {{output}, {checked_gradient(output, gradient)}, {}, options};
  std::unordered_set<const Node*> of_own_leaves;
  for (const Tensor& leaf : outermost_level().leaves) {
    const Node* node = edge(impl(holder_of_history(leaf)));
    if (node != nullptr && of_own_leaves.insert(node).second) job.inputs.push_back(leaf);
  }
  walk_graph({holder_of_history(output)}, [&](Node& node) {
    const bool collects = node.kind == Node::Kind::leaf && node.watchers && !node.watchers->slot.expired();
    if (collects && !of_own_leaves.contains(&node)) fail_outside_leaf(*thread_state.level);
    return true;
  });

  Tensors totals = backpropagate(job);
  const detail::ModeGuard grad_mode(detail::Mode::grad, options.create_graph);
  for (size_t i = 0; i < totals.size(); ++i) {
    if (!totals[i].defined()) continue;
    const Level* level = innermost_level({totals[i]});
    if (level != nullptr && !level->has_made(impl(job.inputs[i]).serial)) fail_outside_leaf(*level);
    if (const Tensor so_far = job.inputs[i].grad(); so_far.defined()) totals[i] = so_far + totals[i];
  }
  for (size_t i = 0; i < totals.size(); ++i) {
    if (totals[i].defined()) job.inputs[i].set_grad(totals[i]);
  }
}

}  // namespace inlay::core
