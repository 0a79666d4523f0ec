// What a gradient rule sees of the pass that runs it.
#pragma once

#include <span>

#include "autograd/node.h"
#include "autograd/saved.h"

namespace inlay::core {

class Pass;

// A rule is written with ordinary ops, which are recorded when a higher-order graph is wanted. Only when it is not
// (first_order) may the rule call kernels directly.
class Backward {
 public:
  Backward(Pass& pass, Node& node, Tensor grad, bool owned)
      : pass_(pass), node_(node), grad_(std::move(grad)), owned_(owned), given_(node.inputs.size()) {}
  Backward(Pass& pass, JointNode& node, std::span<const Tensor> grads)
      : pass_(pass), node_(node), owned_(false), grads_(grads), given_(node.inputs.size()) {}

  // The gradient of the op's result, in its shape and dtype, with any strides.
  const Tensor& grad() const { return grad_; }
  // For an op with several results: that of one of them, or undefined if none has arrived.
  const Tensor& grad(size_t result) const { return grads_[result]; }
  // Whether the rule may write into grad(). It is then row-major, unless the op wrote through a view.
  bool owns_grad() const { return owned_; }
  // grad() if it is owned, else a copy.
  Tensor writable_grad() const { return owned_ ? grad_ : grad_.clone(); }
  // Where a kernel may put a gradient like grad(): grad() itself if it is owned, else a new tensor.
  Tensor room_for_grad() const {
    const Impl& g = impl(grad_);
    if (!owned_) return allocate(g.shape(), g.dtype, g.device());
    g.prepare_write();
    return grad_;
  }

  // A batch of gradients counts as a higher order, since kernels cannot take it.
  static bool first_order() { return !thread_state.grad && thread_state.level == nullptr; }

  // These four serve Note [Singular points]. A rule that has an effect beyond its result must not run for a probe, and
  // calls reach_all_inputs instead.
  bool is_probe() const;
  void reach_all_inputs();
  void spoil_live_zeros();
  void mark_live_points();

  bool wants(size_t input) const;
  bool has_history(size_t input) const { return static_cast<bool>(node_.inputs[input]); }
  // Only for an input that is wanted, and not for the target of a write.
  const Shape& shape_of(size_t input) const { return node_.inputs[input]->shape; }
  DType dtype_of(size_t input) const { return node_.inputs[input]->dtype; }
  // The op's saved result, with its history.
  Tensor result(const Saved& saved) const { return saved.with_node(&node_); }
  // The same for one of several.
  Tensor result(const Saved& saved, size_t index) const;

  // The pass sums it over the axes along which the input was broadcast, and casts it to the input's dtype and device.
  void give(size_t input, Tensor gradient) { given_[input] = std::move(gradient); }
  // Instead of giving, a rule that touches few elements can add into the input's gradient so far (zeros at first).
  // It is writable, with any strides.
  Tensor buffer(size_t input);
  // Whether buffer() exists already, or is part of something larger that will.
  bool has_buffer(size_t input) const;

 private:
  friend Pass;
  Pass& pass_;
  Node& node_;
  Tensor grad_;
  bool owned_;
  Tensor live_points_;  // those of the node's singular points that the output depends on; undefined if it has none
  std::span<const Tensor> grads_;
  Few<Tensor> given_;
};

}  // namespace inlay::core
