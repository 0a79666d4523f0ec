#include "ops/recomputing.h"

#include <unordered_set>

#include "autograd/captures.h"
#include "autograd/engine.h"
#include "autograd/gradients.h"
#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/creation/draws.h"

namespace inlay::core {
namespace {

Tensors read_only_values(std::span<const Saved> saved) {
  Tensors values;
  for (const Saved& one : saved) {
    values.push_back(one.get());
    if (values.back().defined()) impl(values.back()).is_read_only = true;
  }
  return values;
}

// The recipe may give a tensor that it captured, for which its run has a stand-in.
Tensor as_the_run_sees(const Tensor& result) { return handle_of(impl(result)); }

// Where the graph of a result meets what is older than `start`.
std::vector<Ref<Node>> sources_of(Node& result, uint64_t start) {
  std::vector<Ref<Node>> sources;
  std::unordered_set<const Node*> seen = {&result};
  std::vector<Node*> open = {&result};
  while (!open.empty()) {
    Node* node = open.back();
    open.pop_back();
    if (node->sequence < start || node->kind == Node::Kind::leaf) {
      sources.emplace_back(node);
      continue;
    }
    for (const Ref<Node>& input : node->inputs) {
      if (input && seen.insert(input.get()).second) open.push_back(input.get());
    }
  }
  return sources;
}

struct RecomputingRule {
  void operator()(Backward& b) const {
    if (b.is_probe() && is_collective) {
      b.reach_all_inputs();
      return;
    }
    Pass pass(b);
    pass.start_from(run_again(), b.grad());
    const Tensors gradients = pass.run_until(sources);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (b.wants(i) && gradients[i].defined()) b.give(i, gradients[i]);
    }
  }

  // The inner pass finds out which, once it knows which of the results are live.
  Tensor singular_points() const { return is_singular ? full({}, true) : Tensor(); }

  Tensor run_again() const {
    const EnableGrad recorded;
    const DrawLog same_draws(draws);
    std::optional<LaterRun> run;
    if (reads == Reads::anything) run.emplace(captures);
    Tensor again = as_the_run_sees(recipe(read_only_values(inputs)));
    run.reset();
    const NoGrad no_grad;
    if (const Tensor first = result.get(); first.defined()) {
      constexpr const char* changed =
          "the function gave another result when it was run again; what it reads, other than the elements of tensors, "
          "must stay the same until the backward pass";
      if (first.shape() != again.shape() || !has_the_sources(again)) fail("{}", changed);
      require_none((first != again) & ~first.isnan(), changed);
    }
    return again;
  }

  bool has_the_sources(const Tensor& again) const {
    Node* node = edge(impl(again));
    if (node == nullptr) return false;
    std::unordered_set<const Node*> reached;
    for (const Ref<Node>& source : sources_of(*node, start)) reached.insert(source.get());
    return std::ranges::all_of(
        sources, [&](const Ref<Node>& source) { return source->sequence > start || reached.contains(source.get()); });
  }

  Recipe recipe;
  Reads reads;
  std::vector<Saved> inputs = {};
  Captures captures = {};
  Saved result = {};  // if it is to be compared
  std::vector<Generator> draws = {};
  uint64_t start = 0;  // the sequence of the first run
  std::vector<Ref<Node>> sources = {};
  bool is_singular = false;
  bool is_collective = false;
};

// Its inputs are nodes that the recipe reached, whether or not through an argument.
class SourceRecord : public Recorder {
 public:
  void operator()(const Tensor& result, RecomputingRule rule) {
    edges_.resize(rule.sources.size());
    std::ranges::copy(rule.sources, edges_.begin());
    impl(result).history.node = make_node(Node::Kind::op, impl(result), hold(std::move(rule)));
  }
};

}  // namespace

void note_collective_call() { ++thread_state.collective_calls; }

Tensor recomputed(const Recipe& recipe, const Tensors& inputs, Reads reads) {
  if (!thread_state.grad || is_transforming()) return recipe(inputs);  // a proxy does not last until a backward pass
  SourceRecord record;
  RecomputingRule rule = {recipe, reads};
  for (const Tensor& input : inputs) rule.inputs.push_back(record.save(input));
  rule.start = next_sequence();
  const uint64_t calls_before = thread_state.collective_calls;
  const DrawLog log;
  std::optional<FirstRun> run;
  if (reads == Reads::anything) run.emplace(rule.captures, record);
  Tensor out = as_the_run_sees(recipe(read_only_values(rule.inputs)));
  run.reset();
  rule.draws = log.draws();
  rule.is_collective = thread_state.collective_calls != calls_before;
  if (Node* node = edge(impl(out))) {
    rule.sources = sources_of(*node, rule.start);
    rule.is_singular = has_singular_points(*node, rule.start);
  }

  out = out.detach();  // which frees all that the recipe saved
  out = own(std::move(out));
  if (rule.sources.empty()) return out;
  rule.result = record.save_if(reads == Reads::anything, out);
  record(out, std::move(rule));
  return out;
}

void give_by_composition(Backward& b, std::span<const Saved> inputs, const Recipe& composition) {
  const GradOptions options = {.create_graph = !Backward::first_order(), .materialize_grads = true};
  const EnableGrad recorded;
  Tensors values;
  Tensors wanted;
  for (size_t i = 0; i < inputs.size(); ++i) {
    values.push_back(inputs[i].get());
    if (!b.wants(i)) continue;
    // A view, so that each has a node of its own even if two are one tensor.
    values[i] = make_view(values[i], [](const Layout& layout) { return layout; });
    wanted.push_back(values[i]);
  }
  const Tensors gradients = grad({composition(values)}, wanted, {b.grad()}, options);
  auto next = gradients.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (b.wants(i)) b.give(i, *next++);
  }
}

}  // namespace inlay::core
