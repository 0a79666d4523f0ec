// When a leaf's gradient is complete. A leaf is older than all that use it, so Note [Newest first] would run its hooks
// only at the end of a pass. They run as soon as the last op that uses the leaf has, so that a hook can send the
// gradient elsewhere while the pass goes on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "autograd/node.h"

namespace inlay::core {

class LeafSchedule {
 public:
  // Walks all of the graph that is left, which is what the `waiting` nodes lead to.
  explicit LeafSchedule(std::span<const Node* const> waiting);

  // The sequence of a leaf with hooks, to which no node up to sequence `newest` adds; or 0. It gives each once.
  uint64_t take_complete(uint64_t newest);

 private:
  struct Turn {
    uint64_t oldest_use;
    uint64_t leaf;
    auto operator<=>(const Turn&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 sees a 0 in it
  };
  std::vector<Turn> turns_;  // the earliest is last
};

}  // namespace inlay::core
