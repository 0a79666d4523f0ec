#include "autograd/views.h"

#include <cassert>
#include <mutex>

namespace inlay::core {
namespace {

uint64_t sequence_of(const Node* node) { return node != nullptr ? node->sequence : 0; }

bool retains_grad(const Impl& t) { return t.history.slot && t.history.slot->collects != 0; }

// How many elements of `part` make one of `whole`.
int64_t parts_per_element(DType whole, DType part) { return whole == part ? 1 : 2; }

Ref<ViewNode> make_view_node(const Impl& view, Node* parent, Node* base) {
  assert((parent == base || parent->kind == Node::Kind::view) && "see Note [View history]");
  Edges edges(1);
  edges[0] = parent;
  auto node = make_ref<ViewNode>(Node::Kind::view, view, std::move(edges));
  node->base = base;
  node->window = std::make_unique<Window>(window_in_base(view));
  return node;
}

}  // namespace

Window window_in_base(const Impl& view) {
  if (view.history.window) return {*view.history.window, view.dtype};
  const Impl& base = *view.history.base;
  Window window{view.layout, view.dtype};
  window.layout.offset -= base.layout.offset * parts_per_element(base.dtype, view.dtype);
  return window;
}

void prepare_node(Impl& t, Node& node) {
  if (retains_grad(t)) node.watch().slot = t.history.slot;
}

void set_node(Impl& t, Ref<Node> node) noexcept {
  if (node && retains_grad(t)) t.history.slot->collects = node->sequence;
  t.history.node.publish(std::move(node));
}

Node* refreshed_edge(Impl& view) {
  History& history = view.history;
  Node* base = edge(*history.base);
  if (history.base_sequence.load(std::memory_order_acquire) == sequence_of(base)) return history.node.get();
  if (is_left_behind(view)) return history.node.get();

  Ref<Node> node;
  if (base != nullptr) {
    node = make_view_node(view, base, base);
    node->name = "view";
    prepare_node(view, *node);
  }
  Ref<Node> stale;          // let go after the lock, since that may free a whole graph
  static std::mutex mutex;  // threads that only read a view may all find it stale
  const std::lock_guard lock(mutex);
  if (history.base_sequence != sequence_of(base)) {
    stale = history.node;
    set_node(view, std::move(node));
    history.base_sequence = sequence_of(base);
  }
  return history.node.get();
}

Ref<Impl> make_view(Impl& parent, const Layout& layout, DType dtype, Relayout relayout) {
  auto view = make_ref<Impl>(parent.storage, layout, dtype);
  view->is_read_only = parent.is_read_only;
  History& history = view->history;
  const auto in_parent = [&] { return relayout(Layout::row_major(parent.shape())).value(); };

  Impl* base = parent.history.base && !is_left_behind(parent) ? parent.history.base.get() : &parent;
  const bool has_window = base != &parent && parent.history.window;
  const bool is_of_unusual_root = base == &parent && !parent.layout.is_row_major();
  if (has_window || is_of_unusual_root) {
    std::optional<Layout> window;
    if (has_window) window = relayout(*parent.history.window);
    if (!window) {
      base = &parent;
      window = in_parent();
    }
    history.window = std::make_unique<Layout>(*window);
  }
  history.base = base;

  Node* base_node = edge(*base);
  history.base_sequence.store(sequence_of(base_node), std::memory_order_relaxed);
  if (base_node == nullptr || !thread_state.grad) return view;
  Node* parent_node = base == &parent ? base_node : edge(parent);
  if (parent_node == nullptr) return view;

  // The parent's own node says which value of the base it shows, in case another thread has just written to that.
  if (base != &parent) base_node = static_cast<ViewNode*>(parent_node)->base;
  auto node = make_view_node(*view, parent_node, base_node);
  if (base != &parent) node->in_parent = std::make_unique<Window>(Window{in_parent(), dtype});
  history.node = std::move(node);
  return view;
}

Tensor view_window(const Tensor& whole, const Window& window) {
  Impl& parent = impl(whole);
  const auto relayout = [&](const Layout& from) -> std::optional<Layout> {
    if (!from.is_row_major()) return std::nullopt;
    Layout out = window.layout;
    out.offset += from.offset * parts_per_element(parent.dtype, window.dtype);
    return out;
  };
  return Handle::wrap(make_view(parent, relayout(parent.layout).value(), window.dtype, relayout));
}

}  // namespace inlay::core
