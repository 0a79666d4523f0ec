// Views, and how their history follows that of the tensor they show.
//
// Note [View history]. A view knows its base, even if it was made under NoGrad, and its window on it. Its first node
// leads to its parent. A write through it gives the base a new node, which applies the op's rule to that window of the
// gradient alone. Any view of the base then finds, when it is next used, that the base's sequence is not the one it
// remembers, and makes itself a new node that leads straight to the base.
//
// Windows are logical, so they hold for a gradient whatever the strides of the data. For a row-major base the window is
// just the view's own layout, and is not stored. The base is the root of the chain of views, with one exception: a
// reshape that only the strides of an unusual root allow takes its parent as base, so bases can form a short chain.
#pragma once

#include <optional>

#include "autograd/node.h"

namespace inlay::core {

Node* refreshed_edge(Impl& view);

// The node of the tensor's present value, or null if it needs no gradient.
inline Node* edge(Impl& t) { return t.history.base ? refreshed_edge(t) : t.history.node.load(); }

// Whether a view still shows elements that an ElementSwap has since taken from its base.
inline bool is_left_behind(const Impl& t) { return t.history.base && t.history.base->storage.get() != t.storage.get(); }

Window window_in_base(const Impl& view);

// Has `node` collect for the tensor if the tensor retains its gradient. May throw, unlike the set_node that follows.
void prepare_node(Impl& t, Node& node);
void set_node(Impl& t, Ref<Node> node) noexcept;

// A borrowed function from a parent's layout to its view's. It may give nothing, but not for a row-major parent.
class Relayout {
 public:
  template <class F>
  Relayout(const F& f)
      : function_(&f), call_([](const void* function, const Layout& from) -> std::optional<Layout> {
          return (*static_cast<const F*>(function))(from);
        }) {}
  std::optional<Layout> operator()(const Layout& from) const { return call_(function_, from); }

 private:
  const void* function_;
  std::optional<Layout> (*call_)(const void*, const Layout&);
};

// The view whose layout, `layout`, is relayout(the parent's layout).
Ref<Impl> make_view(Impl& parent, const Layout& layout, DType dtype, Relayout relayout);

template <class F>
Tensor make_view(const Tensor& parent, const F& relayout) {
  Impl& from = impl(parent);
  return Handle::wrap(make_view(from, relayout(from.layout), from.dtype, relayout));
}

// That window of a row-major tensor, as a view.
Tensor view_window(const Tensor& whole, const Window& window);

}  // namespace inlay::core
