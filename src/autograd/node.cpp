#include "autograd/node.h"

namespace inlay::core {

std::recursive_mutex& gradient_lock() {
  static auto* const lock = new std::recursive_mutex;
  return *lock;
}

uint64_t next_sequence() {
  static constinit std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

Node::Node(Kind node_kind, const Array& of, Edges&& edges)
    : kind(node_kind),
      dtype(of.dtype),
      device(of.device()),
      name(node_kind == Kind::leaf ? "leaf" : thread_state.inner_op),
      caller(current_caller()),
      shape(of.shape()),
      inputs(std::move(edges)) {}

Watchers& Node::watch() {
  if (!watchers) watchers = std::make_unique<Watchers>();
  return *watchers;
}

// Destroying a node releases its inputs. They wait in a list, so that a deep graph does not need a deep stack.
void Node::destroy() noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local struct {
    Node* waiting;
    bool busy;
  } state = {};
  next_to_destroy_ = std::exchange(state.waiting, this);
  if (std::exchange(state.busy, true)) return;
  while (Node* node = state.waiting) {
    state.waiting = node->next_to_destroy_;
    delete node;
  }
  state.busy = false;
}

}  // namespace inlay::core
