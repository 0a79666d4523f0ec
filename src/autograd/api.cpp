// The public face of the graph: leaves, hooks, modes, backward and grad.
#include "autograd/engine.h"
#include "autograd/for_proxies.h"
#include "autograd/views.h"
#include "inlay/autograd.h"
#include "lazy/lazy.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;

namespace {

bool& switch_of(detail::Mode mode) {
  if (mode == detail::Mode::grad) return thread_state.grad;
  if (mode == detail::Mode::anomaly) return thread_state.anomaly;
  return thread_state.fusion;
}

Node& required_edge(Impl& t) {
  t.storage->require_elements();
  Node* node = edge(t);
  if (node == nullptr) fail("the tensor does not require a gradient");
  return *node;
}

// Forgets the hooks whose graphs have gone, but only when the list has doubled, so that adding one takes no longer
// for there being many.
void prune_hooks(GradSlot& slot) {
  if (slot.hooks.size() < 2 * slot.hooks_after_pruning) return;
  std::erase_if(slot.hooks, [](const auto& entry) { return entry.second.expired(); });
  slot.hooks_after_pruning = slot.hooks.size();
}

void collect(Impl& t, Node& node) {
  GradSlot& slot = slot_of(t);
  node.watch().slot = t.history.slot;
  slot.collects = node.sequence;
}

}  // namespace

detail::ModeGuard::ModeGuard(Mode mode, bool on) : mode_(mode), before_(std::exchange(switch_of(mode), on)) {}
detail::ModeGuard::~ModeGuard() { switch_of(mode_) = before_; }
bool is_grad_enabled() { return thread_state.grad; }

GradSlot& core::slot_of(Impl& t) {
  if (!t.history.slot) {
    t.history.slot = std::make_shared<GradSlot>();
    t.history.slot->owner = &t;
  }
  return *t.history.slot;
}

bool Tensor::requires_grad(Caller caller) const {
  const Scope scope("requires_grad", caller, untraced);
  // An op asks in order to know whether derivatives matter, and a tangent is one.
  if (has_proxy(*this))
    return edge(impl(holder_of_history(*this))) != nullptr || (!scope.is_outermost() && has_tangent(*this));
  if (const auto forecast = forecast_of(*this)) return static_cast<bool>(forecast->source_node);
  return edge(impl(*this)) != nullptr;
}

bool Tensor::is_leaf(Caller caller) const {
  const Scope scope("is_leaf", caller, untraced);
  if (has_proxy(*this)) return holder_of_history(*this).is_leaf();
  if (const auto forecast = forecast_of(*this)) return !forecast->source_node;
  const Node* node = edge(impl(*this));
  return node == nullptr || node->kind == Node::Kind::leaf;
}

std::string Tensor::grad_fn(Caller caller) const {
  const Scope scope("grad_fn", caller, untraced);
  if (has_proxy(*this)) return holder_of_history(*this).grad_fn();
  if (is_leaf()) return "";
  if (const auto forecast = forecast_of(*this)) return forecast->shape ? "index" : "masked_select";
  return edge(impl(*this))->name;
}

Tensor Tensor::requires_grad_(bool wanted, Caller caller) const {
  const Scope scope("requires_grad_", caller, untraced);
  Impl& self = impl(*this);
  if (is_transforming() && set_leaf_in_transform(*this, wanted)) return *this;
  if (wanted == requires_grad()) return *this;
  if (!wanted) {
    if (!is_leaf()) fail("only a leaf can stop requiring a gradient; use detach()");
    slot_of(self).collects = 0;
    slot_of(self).frozen_leaf = std::move(self.history.node);
    return *this;
  }
  if (!is_differentiable(self.dtype))
    fail<DTypeError>("only floating and complex tensors have gradients, not {}", self.dtype);
  auto leaf = make_ref<Node>(Node::Kind::leaf, self, Edges());
  collect(self, *leaf);
  const Ref<Node> frozen = std::move(slot_of(self).frozen_leaf);
  if (frozen) leaf->watch().hooks = frozen->watch().hooks;
  self.history.node = std::move(leaf);
  self.history.base = {};  // a leaf has no past, so a view becomes a root
  self.history.window.reset();
  return *this;
}

Tensor Tensor::detach(Caller caller) const {
  const Scope scope("detach", caller, untraced);
  if (has_proxy(*this)) return detached_proxy(*this);
  const Impl& self = impl(*this);
  Tensor alias = wrap(self);
  impl(alias).is_read_only = self.is_read_only;
  if (is_dry_run()) thread_state.dry_run->note_same_shape(impl(alias), self);
  return alias;
}

Tensor Tensor::grad(Caller caller) const {
  const Scope scope("grad", caller, untraced);
  const Impl& self = impl(*this);
  std::unique_lock lock(gradient_lock());
  Tensor gradient = self.history.slot ? self.history.slot->grad : Tensor();
  lock.unlock();
  if (is_dry_run() && gradient.defined()) thread_state.dry_run->note_same_shape(impl(gradient), self);
  return gradient;
}

void Tensor::set_grad(const Tensor& gradient, Caller caller) const {
  const Scope scope("set_grad", caller, untraced);
  Impl& self = impl(*this);
  if (gradient.defined()) {
    const Impl& given = impl(gradient);
    if (&given == &self) fail("a tensor cannot be its own gradient; pass a clone()");
    if (given.shape() != self.shape() || given.dtype != self.dtype || given.device() != self.device())
      fail("the gradient is {} {} on {}, but the tensor is {} {} on {}", given.dtype, given.shape(), given.device(),
           self.dtype, self.shape(), self.device());
  }
  Tensor replaced = gradient;  // the old one goes after the lock does
  const std::lock_guard lock(gradient_lock());
  std::swap(slot_of(self).grad, replaced);
}

void Tensor::zero_grad(Caller caller) const {
  const Scope scope("zero_grad", caller, untraced);
  set_grad(Tensor());
}

void Tensor::retain_grad(Caller caller) const {
  const Scope scope("retain_grad", caller, untraced);
  Impl& self = impl(*this);
  collect(self, required_edge(self));
}

int64_t Tensor::register_hook(std::function<Tensor(const Tensor&)> hook, Caller caller) const {
  const Scope scope("register_hook", caller, untraced);
  Impl& self = impl(*this);
  if (!hook) fail("the hook is empty");
  Watchers& watchers = required_edge(self).watch();
  const auto added = std::make_shared<Hook>();
  added->call = std::move(hook);
  const auto id = static_cast<int64_t>(next_sequence());
  GradSlot& slot = slot_of(self);
  prune_hooks(slot);
  slot.hooks[id] = added;
  watchers.hooks[id] = added;
  return id;
}

void Tensor::remove_hook(int64_t id, Caller caller) const {
  const Scope scope("remove_hook", caller, untraced);
  Impl& self = impl(*this);
  // The hook may be on the node of an earlier value, which only the slot's list can reach.
  const auto entry = slot_of(self).hooks.extract(id);
  if (entry.empty()) return;
  if (const auto hook = entry.mapped().lock()) hook->removed = true;
  Node* node = edge(self);
  if (node != nullptr && node->watchers) node->watchers->hooks.erase(id);
}

void Tensor::backward(const GradOptions& options, Caller caller) const { backward(Tensor(), options, caller); }

void Tensor::backward(const Tensor& gradient, const GradOptions& options, Caller caller) const {
  const Scope scope("backward", caller, untraced);
  if (has_proxy(*this, gradient)) return backward_of_proxy(*this, gradient, options);
  Pass pass(options);
  pass.start_from(*this, gradient);
  pass.run_to_leaves();
}

std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs, const GradOptions& options,
                         Caller caller) {
  return grad(detail::as_list(output), inputs, detail::as_list(Tensor()), options, caller);
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& output_gradients, const GradOptions& options, Caller caller) {
  const Scope scope("grad", caller, untraced);
  if (outputs.size() != output_gradients.size())
    fail("got {} gradients for {} outputs", output_gradients.size(), outputs.size());
  if (is_transforming()) return grad_of_proxies(outputs, inputs, output_gradients, options);
  Pass pass(options);
  for (size_t i = 0; i < outputs.size(); ++i) pass.start_from(outputs[i], output_gradients[i]);
  std::vector<Tensor> gradients = pass.run_to(inputs);
  for (size_t i = 0; is_dry_run() && i < inputs.size(); ++i) {
    if (gradients[i].defined()) thread_state.dry_run->note_same_shape(impl(gradients[i]), impl(inputs[i]));
  }
  return gradients;
}

}  // namespace inlay
