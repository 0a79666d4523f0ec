// The friend of the public classes.
#pragma once

#include "dist/team.h"
#include "inlay/dist/sharded_arguments.h"

namespace inlay::dist {

struct Access {
  using Role = Sharded::Role;

  static Group group(Team& team) { return Group(detail::CountedHandle(core::Ref<Team>(&team).leak())); }
  static Team& team(const Group& group) { return static_cast<Team&>(*group.team_.get()); }

  static Sharded wrap(core::Counted* state, Role role) { return {detail::CountedHandle(state), role}; }
  static core::Counted* state(const Sharded& t) { return t.state_.get(); }
  static Role role(const Sharded& t) { return t.role_; }

  static Sharded& sharded(detail::ShardedOperand& operand) { return operand.sharded_; }
  static std::optional<Operand>& plain(detail::ShardedOperand& operand) { return operand.plain_; }
  static std::vector<detail::ShardedKey::Item>& items(detail::ShardedKey& key) { return key.items_; }
};

}  // namespace inlay::dist
