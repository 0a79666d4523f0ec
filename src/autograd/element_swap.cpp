#include "autograd/element_swap.h"

#include "autograd/views.h"

namespace inlay::core {
namespace {

// A deferred read may keep the storage alive through the tensor alone.
void evict_readers(const Impl& t) {
  t.storage->complete();
  if (t.storage->has_readers()) t.storage->prepare_write(t.bytes());
}

std::shared_ptr<Hook> refusal() {
  auto hook = std::make_shared<Hook>();
  hook->call = [](const Tensor& /*grad*/) -> Tensor {
    const Scope scope("backward", {{}, nullptr, 0}, untraced);
    fail("the graph uses a parameter, or a view of one, from before its module's to() or loading; compute it again");
  };
  return hook;
}

}  // namespace

void ElementSwap::add(const Tensor& t, const Tensor& values, Tensor grad) {
  Impl& target = impl(t);
  Leaf leaf = {&target, impl(values.contiguous()), std::move(grad)};
  leaf.elements.storage->complete();
  if (leaf.grad.defined()) impl(leaf.grad).storage->complete();
  evict_readers(target);
  slot_of(target);
  if (Node* old = edge(target)) {
    leaf.node = make_ref<Node>(Node::Kind::leaf, leaf.elements, Edges());
    leaf.node->watch() = {target.history.slot, old->watch().hooks};
    if (old->kind == Node::Kind::leaf) leaf.hooks_of_old_node[0] = refusal();
  }
  leaves_.emplace(&target, std::move(leaf));
}

bool ElementSwap::add_if_view(const Tensor& t) {
  Impl& view = impl(t);
  const auto base = leaves_.find(view.history.base.get());
  if (base == leaves_.end() || is_left_behind(view) || view.dtype != view.history.base->dtype) return false;
  Array elements = base->second.elements;
  const int64_t start = elements.layout.offset;
  elements.layout = window_in_base(view).layout;
  elements.layout.offset += start;
  evict_readers(view);
  views_.push_back({&view, std::move(elements), edge(view) != nullptr});
  return true;
}

void ElementSwap::commit() noexcept {
  for (auto& [address, leaf] : leaves_) {
    History& history = leaf.target->history;
    if (history.node && history.node->kind == Node::Kind::leaf)
      history.node->watchers->hooks.swap(leaf.hooks_of_old_node);
    static_cast<Array&>(*leaf.target) = std::move(leaf.elements);
    history.slot->collects = leaf.node ? leaf.node->sequence : 0;
    history.node = std::move(leaf.node);
    history.base = {};
    history.window.reset();
    const std::lock_guard lock(gradient_lock());
    std::swap(history.slot->grad, leaf.grad);
  }
  for (View& view : views_) {
    History& history = view.target->history;
    static_cast<Array&>(*view.target) = std::move(view.elements);
    history.window.reset();  // the base is row-major now
    history.node = {};
    // A view that is out of date makes itself a new node. One that was made under NoGrad must not.
    const Ref<Node>& base = history.base->history.node;
    history.base_sequence = view.has_history || !base ? 0 : base->sequence;
  }
}

}  // namespace inlay::core
