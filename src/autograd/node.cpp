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
      inputs(std::move(edges)) {
  for (const Ref<Node>& input : inputs) leads_to_singular |= input && input->leads_to_singular;
}

void Node::set_input(size_t index, Ref<Node> input) {
  leads_to_singular |= input && input->leads_to_singular;
  inputs[index] = std::move(input);
}

bool Node::is_awaited() const {
  if (!watchers) return false;
  if (!watchers->hooks.empty()) return true;
  const std::shared_ptr<GradSlot> slot = watchers->slot.lock();
  return slot && !slot->collector.expired();
}

Watchers& Node::watch() {
  if (!watchers) watchers = std::make_unique<Watchers>();
  return *watchers;
}

// Destroying a node releases its inputs. They wait in a list, so that a deep graph does not need a deep stack.
void Node::destroy() noexcept {
  struct Destruction {
    Node* waiting;
    bool is_under_way;
  };
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Destruction destruction = {};
  next_to_destroy_ = destruction.waiting;
  destruction.waiting = this;
  if (destruction.is_under_way) return;

  destruction.is_under_way = true;
  while (Node* node = destruction.waiting) {
    destruction.waiting = node->next_to_destroy_;
    delete node;
  }
  destruction.is_under_way = false;
}

RuleUse::RuleUse(Node& node, bool frees) : node_(node) {
  if (!node.holds_values) return;
  uint32_t state = node.rule_state_.load();
  while ((state & freed) == 0) {
    const uint32_t entered = (state + 1) | (frees ? freed : 0);
    if (node.rule_state_.compare_exchange_weak(state, entered)) return;
  }
  is_granted_ = false;
}

RuleUse::~RuleUse() {
  if (!node_.holds_values || !is_granted_) return;
  const uint32_t state = --node_.rule_state_;
  if (state == freed) node_.free_values();
}

Ref<Node> JointNode::part(size_t index, const Array& of) {
  Ref<PartNode> fresh = make_ref<PartNode>(*this, index, of);  // outside the lock, which its destructor takes
  const std::lock_guard guard(lock);
  PartNode* known = parts[index];
  if (known != nullptr && known->try_retain()) return Ref<Node>::adopt(known);
  parts[index] = fresh.get();
  return fresh;
}

PartNode::PartNode(JointNode& joint, size_t result_index, const Array& of)
    : Node(Kind::part, of, Edges(1)), index(result_index) {
  set_input(0, &joint);
  name = joint.name;
  caller = joint.caller;
}

PartNode::~PartNode() {
  const std::lock_guard guard(joint().lock);
  if (joint().parts[index] == this) joint().parts[index] = nullptr;
}

}  // namespace inlay::core
