// The graph. A node stands for one value of one tensor, and knows how to pass that value's gradient to its inputs.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "autograd/few.h"
#include "tensor/impl.h"
#include "tensor/spin_lock.h"

namespace inlay::core {

// Null where an input needs no gradient.
using Edges = Few<Ref<Node>>;

// Part of a tensor, described as if that tensor were row-major at offset 0. It counts elements of `dtype`, which
// differs from the tensor's for the real or imaginary part.
struct Window {
  Layout layout;
  DType dtype;
};

class Collector;

struct Hook {
  std::function<Tensor(const Tensor&)> call;
  std::atomic<bool> removed = false;
};

// Where a tensor's grad() is kept. Only the tensor owns it, so a gradient that has a graph makes no cycle.
struct GradSlot {
  Impl* owner = nullptr;
  Tensor grad;                         // guarded by gradient_lock()
  std::atomic<uint64_t> collects = 0;  // the sequence of the node whose gradient belongs here, or 0
  Ref<Node> frozen_leaf;               // keeps the hooks while the tensor does not require a gradient

  // By id, on the nodes of this value and of earlier ones.
  std::map<int64_t, std::weak_ptr<Hook>> hooks;
  size_t hooks_after_pruning = 0;

  std::weak_ptr<Collector> collector;
  size_t index_in_collector = 0;
  bool is_rank_own = false;  // see Note [Two kinds of tensor]
};
GradSlot& slot_of(Impl& t);
std::recursive_mutex& gradient_lock();

// Who wants to see a node's gradient.
struct Watchers {
  std::weak_ptr<GradSlot> slot;
  std::map<int64_t, std::shared_ptr<Hook>> hooks;  // by id, which is the order in which they run
};

class Backward;

// Note [Newest first]. Each node has a later sequence than any made before it. Its inputs are therefore older than it
// is, and running the newest node first never runs one whose gradient is incomplete.
uint64_t next_sequence();

struct Node : Counted {
  enum class Kind : uint8_t {
    leaf,
    op,     // an op with one result
    write,  // an in-place op; input 0 is the old value
    view,   // a ViewNode
    joint,  // a JointNode
    part,   // a PartNode
  };

  // For a value like `of`, made by the op that is running.
  Node(Kind node_kind, const Array& of, Edges&& edges);

  virtual void apply(Backward& /*backward*/) {}
  // See Note [Singular points].
  virtual Tensor singular_points() const { return {}; }
  void set_input(size_t index, Ref<Node> input);
  Watchers& watch();
  // Whether a hook or a collector wants its gradient as soon as that is complete.
  bool is_awaited() const;

  Kind kind;
  DType dtype;
  Device device;
  bool holds_values = false;           // whether its rule keeps memory that a backward pass should free
  bool may_be_singular = false;        // whether it has singular_points
  bool leads_to_singular = false;      // whether it or any node behind it does
  std::atomic<bool> consumed = false;  // backward() has run from it without retain_graph
  const char* name;
  Caller caller;
  uint64_t sequence = next_sequence();
  Shape shape;
  Edges inputs;
  std::unique_ptr<Window> window;  // what a view shows of its base, or what a write through a view changed
  std::unique_ptr<Watchers> watchers;
  enum class Among : uint8_t { unknown, own, common } among_ranks = Among::unknown;  // see Note [Two kinds of tensor]

 private:
  friend class RuleUse;
  virtual void free_values() noexcept {}
  void destroy() noexcept override;

  std::atomic<uint32_t> rule_state_ = 0;  // see RuleUse
  Node* next_to_destroy_ = nullptr;
};

// The right to run a node's rule. Passes in several threads may share a node, so one that frees its values only marks
// them, and the last to leave lets them go.
class RuleUse {
 public:
  RuleUse(Node& node, bool frees);
  RuleUse(const RuleUse&) = delete;
  RuleUse& operator=(const RuleUse&) = delete;
  ~RuleUse();

  // False if another pass has freed the values.
  bool is_granted() const { return is_granted_; }

 private:
  static constexpr uint32_t freed = 1U << 31;  // the other bits of the state count the uses

  Node& node_;
  bool is_granted_ = true;
};

// Its one input is the view's parent, which is the base or another view of it.
struct ViewNode final : Node {
  using Node::Node;

  Node* base = nullptr;               // kept alive through the parent
  std::unique_ptr<Window> in_parent;  // null if the parent is the base
};

struct PartNode;

// An op with several results. It holds the rule, and each result has a PartNode that leads to it.
struct JointNode : Node {
  using Node::Node;

  // The node of a result like `of`, which is made again if no tensor or graph has kept it.
  Ref<Node> part(size_t index, const Array& of);

  SpinLock lock;
  std::vector<PartNode*> parts;  // null where there is none at present
};

struct PartNode final : Node {
  PartNode(JointNode& joint, size_t result_index, const Array& of);
  ~PartNode() override;

  JointNode& joint() const { return static_cast<JointNode&>(*inputs[0]); }

  size_t index;
};

}  // namespace inlay::core
