// Refuses a part whose history uses a common tensor as if it were this rank's own, which would give that tensor only a
// share of its gradient. See Note [Two kinds of tensor].
//
// A plain leaf does not say which kind it is. It is own if it has been the part of a Sharded, or if the ranks' values
// differ. What has passed is marked, so that each node is walked once and each leaf is read once.
#pragma once

#include <memory>
#include <vector>

#include "autograd/node.h"
#include "dist/process_group.h"

namespace inlay::dist {

// Notes that a tensor is a part, if it is a leaf or may become one.
void declare_own(const Tensor& part);

class OwnSources {
 public:
  explicit OwnSources(const Tensor& part);

  bool are_in_doubt() const { return has_common_result_ || !leaves_.empty(); }
  // Collective if it is told that some rank is in doubt.
  void require(ProcessGroup& process_group, bool is_any_in_doubt) const;

 private:
  void compare_leaves(ProcessGroup& process_group) const;

  std::vector<core::Node*> walked_;
  std::vector<Tensor> leaves_;  // of no known kind
  bool has_common_result_ = false;
};

// For an op that has no check to spare. If only some ranks are in doubt, they fall out of step, and all throw.
void require_own_sources(ProcessGroup& process_group, const Tensor& part);

}  // namespace inlay::dist
