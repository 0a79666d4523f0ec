#include "autograd/leaf_schedule.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace inlay::core {

LeafSchedule::LeafSchedule(std::span<const Node* const> waiting) {
  std::unordered_map<const Node*, uint64_t> oldest_uses;
  const auto note_use = [&](const Node& node, uint64_t by) {
    if (node.kind != Node::Kind::leaf || !node.is_awaited()) return;
    uint64_t& oldest = oldest_uses.try_emplace(&node, by).first->second;
    oldest = std::min(oldest, by);
  };
  for (const Node* node : waiting) note_use(*node, UINT64_MAX);

  std::unordered_set<const Node*> seen(waiting.begin(), waiting.end());
  std::vector<const Node*> to_visit(waiting.begin(), waiting.end());
  while (!to_visit.empty()) {
    const Node* node = to_visit.back();
    to_visit.pop_back();
    for (const Ref<Node>& input : node->inputs) {
      if (!input) continue;
      note_use(*input, node->sequence);
      if (seen.insert(input.get()).second) to_visit.push_back(input.get());
    }
  }

  for (const auto& [leaf, oldest_use] : oldest_uses) turns_.push_back({oldest_use, leaf->sequence});
  std::ranges::sort(turns_);
}

uint64_t LeafSchedule::take_complete(uint64_t newest) {
  if (turns_.empty() || turns_.back().oldest_use <= newest) return 0;
  const uint64_t leaf = turns_.back().leaf;
  turns_.pop_back();
  return leaf;
}

}  // namespace inlay::core
