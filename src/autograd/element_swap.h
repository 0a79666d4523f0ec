// Gives tensors other elements, of any dtype and device, in such a way that every handle to them sees the change.
//
// A tensor keeps its hooks and its collector, and is a leaf afterwards. Its views are left behind with the old
// elements, unless they take part: they can be read, but not written. A backward pass through an earlier graph throws
// when it reaches the tensor, since the rules and windows of that graph are for the old dtype and device.
#pragma once

#include <unordered_map>
#include <vector>

#include "autograd/node.h"

namespace inlay::core {

// All that can fail is done in adding, which changes nothing that a program can see.
class ElementSwap {
 public:
  // `values` has the tensor's shape, and nothing else may hold its memory. `grad` is like it, or undefined.
  void add(const Tensor& t, const Tensor& values, Tensor grad);
  // If `t` is a view of one that has been added, it will show the same part of the new elements.
  bool add_if_view(const Tensor& t);
  void commit() noexcept;

 private:
  struct Leaf {
    Ref<Impl> target;
    Array elements;
    Tensor grad;
    Ref<Node> node = {};  // null if it needs no gradient
    std::map<int64_t, std::shared_ptr<Hook>> hooks_of_old_node = {};
  };
  struct View {
    Ref<Impl> target;
    Array elements;
    bool has_history;
  };

  std::unordered_map<const Impl*, Leaf> leaves_;
  std::vector<View> views_;
};

}  // namespace inlay::core
