// The friend of the public classes.
#pragma once

#include "dist/process_group.h"
#include "inlay/dist/sharded_arguments.h"

namespace inlay::dist {

struct Access {
  using Role = Sharded::Role;

  static Group group(ProcessGroup& process_group) {
    return Group(detail::CountedHandle(core::Ref<ProcessGroup>(&process_group).leak()));
  }
  static ProcessGroup& process_group(const Group& group) {
    return static_cast<ProcessGroup&>(*group.process_group_.get());
  }

  static Sharded wrap(core::Counted* state, Role role) { return {detail::CountedHandle(state), role}; }
  static core::Counted* state(const Sharded& t) { return t.state_.get(); }
  static Role role(const Sharded& t) { return t.role_; }

  static Sharded& sharded(detail::ShardedOperand& operand) { return operand.sharded_; }
  static std::optional<Operand>& plain(detail::ShardedOperand& operand) { return operand.plain_; }
  static std::vector<detail::ShardedKey::Item>& items(detail::ShardedKey& key) { return key.items_; }
};

}  // namespace inlay::dist
