#include "autograd/collector.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>

namespace inlay::core {
namespace {

std::atomic<int64_t> live_collectors = 0;

std::shared_ptr<Collector> collector_of(const Node& node) {
  const std::shared_ptr<GradSlot> slot = node.watchers ? node.watchers->slot.lock() : nullptr;
  return slot && slot->collects == node.sequence ? slot->collector.lock() : nullptr;
}

}  // namespace

Collector::Collector() { ++live_collectors; }
Collector::~Collector() { --live_collectors; }

std::vector<std::shared_ptr<Collector>> collectors_under(std::span<const Ref<Node>> roots) {
  std::vector<std::shared_ptr<Collector>> found;
  if (live_collectors == 0) return found;
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> to_visit;
  const auto reach = [&](const Ref<Node>& node) {
    if (node && seen.insert(node.get()).second) to_visit.push_back(node.get());
  };
  std::ranges::for_each(roots, reach);
  while (!to_visit.empty()) {
    const Node& node = *to_visit.back();
    to_visit.pop_back();
    std::ranges::for_each(node.inputs, reach);
    std::shared_ptr<Collector> collector = collector_of(node);
    if (collector && std::ranges::count(found, collector) == 0) found.push_back(std::move(collector));
  }
  std::ranges::sort(found, {}, &Collector::sequence);
  return found;
}

bool claim_gradient(const Tensor& leaf, const std::shared_ptr<Collector>& collector, size_t index) {
  GradSlot& slot = slot_of(impl(leaf));
  if (const std::shared_ptr<Collector> present = slot.collector.lock()) return present == collector;
  slot.collector = collector;
  slot.index_in_collector = index;
  return true;
}

}  // namespace inlay::core
