// The graph. A node stands for one value of one tensor, and knows how to pass that value's gradient to its inputs.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tensor/impl.h"

namespace inlay::core {

// An array whose size is set once, and which is nearly always small enough to need no allocation.
template <class T>
class Few {
 public:
  explicit Few(size_t size = 0) : size_(size), many_(size > std::size(few_) ? new T[size] : nullptr) {}

  // Only while it is empty.
  void resize(size_t size) {
    if (size > std::size(few_)) many_.reset(new T[size]);
    size_ = size;
  }

  size_t size() const { return size_; }
  T* begin() { return many_ ? many_.get() : few_; }
  T* end() { return begin() + size_; }
  T& operator[](size_t i) { return begin()[i]; }
  const T* begin() const { return many_ ? many_.get() : few_; }
  const T* end() const { return begin() + size_; }
  const T& operator[](size_t i) const { return begin()[i]; }

 private:
  T few_[2];
  size_t size_;
  std::unique_ptr<T[]> many_;
};

// Null where an input needs no gradient.
using Edges = Few<Ref<Node>>;

// Part of a tensor, described as if that tensor were row-major at offset 0. It counts elements of `dtype`, which
// differs from the tensor's for the real or imaginary part.
struct Window {
  Layout layout;
  DType dtype;
};

struct Hook {
  std::function<Tensor(const Tensor&)> call;
  int64_t id;
  std::atomic<bool> removed = false;
};

// Where a tensor's grad() is kept. Only the tensor owns it, so a gradient that has a graph makes no cycle.
struct GradSlot {
  Tensor grad;                         // guarded by gradient_lock()
  std::atomic<uint64_t> collects = 0;  // the sequence of the node whose gradient belongs here, or 0
  std::vector<std::weak_ptr<Hook>> hooks;
  Ref<Node> frozen_leaf;  // keeps the hooks while the tensor does not require a gradient
};
std::recursive_mutex& gradient_lock();

struct Watchers {
  std::weak_ptr<GradSlot> slot;
  std::vector<std::shared_ptr<Hook>> hooks;
};

class Backward;

// Later than any given before. A node's inputs are always older than it is, so newest first is a valid order to run.
uint64_t next_sequence();

struct Node : Counted {
  enum class Kind : uint8_t { leaf, op, write, view };

  // For a value like `of`, made by the op that is running.
  Node(Kind node_kind, const Array& of, Edges&& edges);

  virtual void apply(Backward&) {}
  // Whether it holds anything that a backward pass should free, and frees that.
  virtual bool has_saved() const { return false; }
  virtual void free_saved() noexcept {}
  Watchers& watch();

  Kind kind;
  DType dtype;
  Device device;
  std::atomic<bool> freed = false;     // its saved values are gone
  std::atomic<bool> consumed = false;  // backward() has run from it without retain_graph
  const char* name;
  Caller caller;
  uint64_t sequence = next_sequence();
  Shape shape;
  Edges inputs;
  std::unique_ptr<Window> window;  // what a view shows of its base, or what a write through a view changed
  std::unique_ptr<Watchers> watchers;

 private:
  void destroy() noexcept override;
  Node* next_to_destroy_ = nullptr;
};

// Its one input is the view's parent, which is the base or another view of it.
struct ViewNode final : Node {
  using Node::Node;

  Node* base = nullptr;               // kept alive through the parent
  std::unique_ptr<Window> in_parent;  // null if the parent is the base
};

}  // namespace inlay::core
