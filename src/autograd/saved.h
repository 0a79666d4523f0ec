// Values kept for a gradient rule, which Recorder::save makes. A later write never changes them: see
// Note [Write barrier].
#pragma once

#include "autograd/node.h"
#include "tensor/input.h"

namespace inlay::core {

// Holds elements and a node, never a live tensor, so it can make no cycle.
class Saved {
 public:
  Saved() = default;

  // The value as it was, with the history that it had; undefined if nothing was saved.
  Tensor get() const { return with_node(node_.get()); }

 private:
  friend class Recorder;
  friend class Backward;
  class Snapshot;

  // An op's own result has no node yet; Backward::result supplies it.
  explicit Saved(Impl& t);
  Tensor with_node(Node* node) const;

  Ref<Snapshot> snapshot_;
  Ref<Node> node_;
};

// The same for a tensor or a number.
struct SavedOperand {
  Operand get() const { return number ? Operand(*number) : Operand(tensor.get()); }

  Saved tensor;
  std::optional<Scalar> number;
};

}  // namespace inlay::core
