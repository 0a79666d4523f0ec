// Tensors to differentiate by, and gradients by them, whether or not they are proxies.
#pragma once

#include "transforms/proxies.h"

namespace inlay::core {

// Calls `visit` with each plain tensor under it: its value, and its tangents.
void for_each_part(const Tensor& t, const std::function<void(const Tensor&)>& visit);
// Whether its value or any of its tangents requires a gradient. An undefined tensor has none.
bool has_history(const Tensor& t);
Tensor without_history(const Tensor& t);
// The same elements, behind a node that nothing else has.
Tensor with_own_node(const Tensor& t);
// A leaf with memory of its own.
Tensor copy_as_leaf(const Tensor& t);

// The tensor with a batch axis at each level at which a peer, or a peer's tangent, has one; or at every level.
Tensor batched_like(const Tensor& t, const Tensors& peers);
Tensor batched_everywhere(const Tensor& t);

// The same elements, which require a gradient, and lead back to the tensor's history only if that is to be kept. Each
// sample gets a gradient of its own cheaply only at the levels at which it is batched.
enum class Past { dropped, kept };
Tensor variable(const Tensor& t, Past past);

// f(x), for a function whose derivatives will be taken.
Tensor call_differentiated(const std::function<Tensor(Tensor)>& f, const Tensor& x);

// The nodes that the tensors' values and tangents lead to. It does not look behind one for which `visit` gives false.
void walk_graph(const Tensors& tensors, const std::function<bool(Node&)>& visit);

struct Backprop {
  Tensors outputs;
  Tensors gradients;  // of the outputs
  Tensors inputs;
  GradOptions options = {};
  // Whether each gradient, given or found, has a leading axis of separate passes. The graph is then kept.
  bool is_stacked = false;
  bool is_probe = false;  // see Note [Singular points]
};
// The gradient of each input; undefined for one that no output depends on.
Tensors backpropagate(const Backprop& job);

}  // namespace inlay::core
