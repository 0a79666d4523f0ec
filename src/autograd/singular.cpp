#include "autograd/singular.h"

#include <cmath>
#include <unordered_set>

#include "autograd/engine.h"
#include "autograd/gradients.h"
#include "autograd/record.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"

namespace inlay::core {
namespace {

std::vector<Node*> nodes_that_may_be_singular(std::span<const Ref<Node>> roots,
                                              const std::function<bool(const Node&)>& is_wanted) {
  std::vector<Node*> found;
  std::vector<Node*> to_visit;
  std::unordered_set<const Node*> seen;
  const auto reach = [&](const Ref<Node>& node) {
    if (!node || !node->leads_to_singular) return;
    const bool is_new = !node->is_shared() || seen.insert(node.get()).second;
    if (is_new && is_wanted(*node)) to_visit.push_back(node.get());
  };
  std::ranges::for_each(roots, reach);
  while (!to_visit.empty()) {
    Node* node = to_visit.back();
    to_visit.pop_back();
    if (node->may_be_singular) found.push_back(node);
    std::ranges::for_each(node->inputs, reach);
  }
  return found;
}

// Undefined if there are none, or if an earlier pass has freed the node, which its rule will report.
Tensor singular_points_of(Node& node) {
  const RuleUse use(node, false);
  return use.is_granted() && !is_meta(node.device) ? node.singular_points() : Tensor();
}

// A GPU is given every look before it is waited for.
Pass::Masks singular_points_of(const std::vector<Node*>& nodes) {
  std::vector<std::pair<Node*, Tensor>> looks;
  for (Node* node : nodes) {
    const Tensor points = singular_points_of(*node);
    if (points.defined()) looks.emplace_back(node, points.any());
  }
  Pass::Masks found;
  for (const auto& [node, has_any] : looks) {
    Tensor points = has_any.item<bool>() ? singular_points_of(*node) : Tensor();
    if (points.defined()) found[node] = std::move(points);
  }
  return found;
}

Tensor probe_for(const Node& node) { return full({}, NAN, {node.dtype, node.device}).expand(node.shape); }

}  // namespace

bool has_singular_points(Node& result, uint64_t start) {
  const auto is_new = [&](const Node& node) { return node.sequence > start; };
  return !singular_points_of(nodes_that_may_be_singular(std::array{Ref<Node>(&result)}, is_new)).empty();
}

void Pass::find_live_points() {
  const auto leads_to_singular = [](const Ref<Node>& root) { return root->leads_to_singular; };
  if (is_probe_ || std::ranges::none_of(roots_, leads_to_singular)) return;
  const auto will_run = [&](const Node& node) { return wants(&node) && !stops_at(node) && wants_an_input_of(node); };
  Masks singular = singular_points_of(nodes_that_may_be_singular(roots_, will_run));
  if (singular.empty()) return;

  const Span span(TraceEvent::Kind::op, "probe_for_live_gradients", current_caller());
  Pass probe({.retain_graph = true});
  probe.is_probe_ = true;
  for (const auto& [sequence, root] : waiting_) {
    const Tensor is_live = live_at_root_.defined() ? (root.grad != 0) | live_at_root_ : root.grad != 0;
    probe.roots_.push_back(root.node);
    probe.add_to(*root.node, where(is_live, probe_for(*root.node), 0));
  }
  uint64_t oldest = UINT64_MAX;
  for (const auto& [node, points] : singular) oldest = std::min(oldest, node->sequence);
  probe.singular_points_ = std::move(singular);
  probe.find_needed(oldest);
  probe.run();
  live_points_ = std::move(probe.live_points_);
}

void Pass::note_probe(const Node& node, const Tensor& probe) {
  const auto singular = singular_points_.extract(&node);
  if (singular.empty()) return;
  const Tensor of_result = node.window ? view_window(probe.contiguous(), *node.window) : probe;
  live_points_[&node] = (singular.mapped() & (of_result != 0)).clone();
}

bool Backward::is_probe() const { return pass_.is_probe_; }

void Backward::reach_all_inputs() {
  for (size_t i = 0; i < node_.inputs.size(); ++i) {
    if (wants(i)) give(i, probe_for(*node_.inputs[i]));
  }
}

void Backward::spoil_live_zeros() {
  if (!live_points_.defined()) return;
  // A product, so that the derivatives of this gradient are NaN there too.
  grad_ = grad_ * where(live_points_ & (grad_ == 0), NAN, 1).to(grad_.dtype());
  owned_ = false;
}

void Backward::mark_live_points() {
  if (!live_points_.defined() || !grad_.requires_grad()) return;
  const Scope scope(node_.name, {});
  Tensor marked = grad_.detach().clone();
  if (Record record{marked, {grad_}}) {
    const auto pass_on = [](Backward& b) { b.give(0, b.grad()); };
    record(with_poles(pass_on, [points = record.hold(live_points_)] { return points; }));
  }
  grad_ = std::move(marked);
  owned_ = false;
}

}  // namespace inlay::core
