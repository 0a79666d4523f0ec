// One backward pass.
//
// Note [The engine owns gradient buffers]. The pass keeps one gradient for each node that is waiting, and runs the
// newest node first. Where it holds the only reference to a gradient, that gradient is updated in place: a write clears
// its window and hands the same buffer to the old value, and the views that were read from that value, being older,
// then add into it. So a loop over n slices costs n slices, not n whole tensors.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "autograd/anomaly.h"
#include "autograd/backward.h"
#include "autograd/collector.h"
#include "autograd/deliveries.h"
#include "autograd/leaf_schedule.h"
#include "inlay/autograd.h"

namespace inlay::core {

class Pass {
 public:
  using Masks = std::unordered_map<const Node*, Tensor>;

  explicit Pass(const GradOptions& options);
  // One that a rule runs over a graph of its own, which stands for its op.
  explicit Pass(const Backward& outer);

  // It then runs no hook, user's function or transfer. See Note [Singular points].
  void make_probe() { is_probe_ = true; }
  // An undefined gradient stands for 1, for an output of one element.
  void start_from(const Tensor& output, const Tensor& gradient);
  // Adds to the grad() of every leaf; if it throws, of none.
  void run_to_leaves();
  // Runs only what leads to `inputs`, and gives their gradients.
  std::vector<Tensor> run_to(std::span<const Tensor> inputs);
  // Runs only as far as these nodes, and gives what reaches each, if anything. Their hooks do not see it.
  std::vector<Tensor> run_until(std::span<const Ref<Node>> nodes);

 private:
  friend Backward;
  struct Waiting {
    Ref<Node> node;
    Tensor grad;                // for a half dtype, a sum of several is in float32
    std::vector<Tensor> grads;  // instead, for a JointNode
  };

  // engine.cpp: which node runs when.
  void find_needed(uint64_t oldest);
  bool wants(const Node* node) const { return node != nullptr && (!needed_ || needed_->contains(node)); }
  bool wants_an_input_of(const Node& node) const;
  bool is_watched(const Node& node) const { return node.watchers || captured_.contains(&node); }
  bool stops_at(const Node& node) const { return stops_at_captured_ && captured_.contains(&node); }
  void run();
  Waiting take_next();
  void show_to_watchers(Node& node, Tensor& grad);

  // singular.cpp: see Note [Singular points].
  void find_live_points();
  void note_probe(const Node& node, const Tensor& probe);

  // engine_steps.cpp: how each kind of node passes its gradient on.
  void run_view(ViewNode& view, Tensor grad);
  void run_part(PartNode& part, Tensor grad);
  void run_joint(JointNode& joint, std::span<const Tensor> grads);
  void run_rule(Node& node, Tensor grad);
  void run_rule_on_window(Node& node, Tensor whole);
  void apply(Node& node, Backward& backward);
  void pass_on(Node& node, Backward& backward, Flaw incoming);
  bool reaches_base(const ViewNode& view);
  Waiting& waiting_for(Node& node);
  void add_to(Node& node, Tensor grad);
  const Tensor& buffer_of(Node& node);

  GradOptions options_;
  detail::ModeGuard grad_mode_;
  Unjudged unjudged_;  // a rule is judged as a whole
  std::vector<Ref<Node>> roots_;
  using BySequence = std::map<uint64_t, Waiting, std::greater<>>;
  BySequence waiting_;
  BySequence::node_type spare_entry_;  // the last one that was taken, so that a chain of nodes allocates no more
  bool has_met_awaited_leaf_ = false;
  std::optional<LeafSchedule> leaf_schedule_;  // made only then, since it walks the graph
  Deliveries deliveries_;
  std::vector<std::shared_ptr<Collector>> collectors_;  // of the leaves that it can reach
  std::unordered_map<const Node*, bool> known_to_reach_;
  bool is_probe_ = false;
  Masks singular_points_;  // that this probe is looking for
  Masks live_points_;      // what the probe found
  Tensor live_at_root_;    // where a zero in the first gradient is live

  // Set only by run_to and run_until.
  bool stops_at_captured_ = false;
  std::optional<std::unordered_set<const Node*>> needed_;
  std::unordered_map<const Node*, Tensor> captured_;
};

// The gradient, once it is known to fit the output; or if it is undefined, 1 for an output of one element.
Tensor first_gradient(const Tensor& output, const Tensor& gradient);

[[noreturn]] void fail_unused_input(size_t input);
[[noreturn]] void fail_second_pass(const Node& node);

}  // namespace inlay::core
