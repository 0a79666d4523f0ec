#include "dist/own_sources.h"

#include <algorithm>
#include <unordered_set>

#include "autograd/views.h"
#include "tensor/backends.h"

namespace inlay::dist {

using namespace core;

namespace {

constexpr const char* advice = "so each would get only its share of the gradient; pass it through dist::for_local";

// Undefined unless the node's gradient goes to a tensor that may be common.
Tensor leaf_in_doubt(const Node& node) {
  if (node.kind != Node::Kind::leaf || !node.watchers) return {};
  const std::shared_ptr<GradSlot> slot = node.watchers->slot.lock();
  if (!slot || slot->collects != node.sequence || slot->is_rank_own) return {};
  const bool has_values = slot->owner->numel() > 0 && !is_meta(slot->owner->device());
  return has_values ? handle_of(*slot->owner) : Tensor();
}

}  // namespace

void declare_own(const Tensor& part) {
  if (part.is_leaf()) slot_of(impl(part)).is_rank_own = true;
}

OwnSources::OwnSources(const Tensor& part) {
  std::unordered_set<const Node*> seen;
  const auto reach = [&](Node* node) {
    if (node == nullptr || node->among_ranks == Node::Among::own) return;
    if (node->among_ranks == Node::Among::common) {
      has_common_result_ = true;
    } else if (seen.insert(node).second) {
      walked_.push_back(node);
    }
  };
  reach(edge(impl(part)));
  for (size_t next = 0; next < walked_.size(); ++next) {
    const Node& node = *walked_[next];
    if (Tensor leaf = leaf_in_doubt(node); leaf.defined()) leaves_.push_back(std::move(leaf));
    for (const Ref<Node>& input : node.inputs) reach(input.get());
  }
}

void OwnSources::require(ProcessGroup& process_group, bool is_any_in_doubt) const {
  if (is_any_in_doubt) compare_leaves(process_group);
  for (Node* node : walked_) node->among_ranks = Node::Among::own;
  for (const Tensor& leaf : leaves_) declare_own(leaf);
}

void OwnSources::compare_leaves(ProcessGroup& process_group) const {
  std::vector<std::string> lines;
  std::string all;
  process_group.check([&] {
    if (has_common_result_) fail("the part depends on a replicated result, which all ranks have, {}", advice);
    for (const Tensor& leaf : leaves_) all += lines.emplace_back(fmt::format("<{:x}>", hash_of_values(leaf)));
    return "a part that depends on a plain tensor, which may need dist::for_local";
  });
  const std::vector<std::string> of_each = process_group.gather_text(all);
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto has_it = [&](const std::string& text) { return text.find(lines[i]) != std::string::npos; };
    if (std::ranges::all_of(of_each, has_it))
      fail(
          "the part depends on a plain {} that is the same on every rank, {}, or first give it to from_local if it is "
          "each rank's own",
          described(leaves_[i]), advice);
  }
}

void require_own_sources(ProcessGroup& process_group, const Tensor& part) {
  if (process_group.size() == 1 || !part.requires_grad()) return;
  const OwnSources sources(part);
  sources.require(process_group, sources.are_in_doubt());
}

}  // namespace inlay::dist
