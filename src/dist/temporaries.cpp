// The methods of a temporary Sharded. If it is the copy that t[mask] reads, a write to it would be lost.
#include "dist/spread.h"
#include "tensor/scope.h"

namespace inlay::dist {

using namespace core;
using Role = Access::Role;

namespace {

bool is_copy(const Sharded& t) {
  return Access::role(t) == Role::selection || Access::role(t) == Role::part_of_selection;
}

void require_no_copy(const char* op, const Sharded& t, Caller caller) {
  const Scope scope(op, caller, untraced);
  if (is_copy(t)) fail("this would write to a copy that a mask has read, and be lost; write t[mask] = v or += v");
}

Sharded view_from(const Sharded& parent, const Sharded& view) {
  return as_sharded(spread_of(view), is_copy(parent) ? Role::part_of_selection : Role::plain);
}

}  // namespace

Sharded Sharded::permute(const Shape& axes, Caller caller) && { return view_from(*this, permute(axes, caller)); }
Sharded Sharded::transpose(int64_t a, int64_t b, Caller caller) && { return view_from(*this, transpose(a, b, caller)); }
Sharded Sharded::unsqueeze(int64_t axis, Caller caller) && { return view_from(*this, unsqueeze(axis, caller)); }

Sharded Sharded::masked_fill_(ShardedOperand mask, ShardedOperand value) && {
  require_no_copy("masked_fill_", *this, mask.caller());
  return masked_fill_(std::move(mask), std::move(value));
}

Sharded Sharded::copy_(ShardedOperand value) && {
  require_no_copy("copy_", *this, value.caller());
  return copy_(std::move(value));
}

Sharded Sharded::fill_(ShardedOperand value) && {
  require_no_copy("fill_", *this, value.caller());
  return fill_(std::move(value));
}

Sharded Sharded::add_(ShardedOperand value) && {
  require_no_copy("add_", *this, value.caller());
  return add_(std::move(value));
}

Sharded Sharded::sub_(ShardedOperand value) && {
  require_no_copy("sub_", *this, value.caller());
  return sub_(std::move(value));
}

Sharded Sharded::mul_(ShardedOperand value) && {
  require_no_copy("mul_", *this, value.caller());
  return mul_(std::move(value));
}

Sharded Sharded::div_(ShardedOperand value) && {
  require_no_copy("div_", *this, value.caller());
  return div_(std::move(value));
}

Sharded Sharded::zero_(Caller caller) && {
  require_no_copy("zero_", *this, caller);
  return zero_(caller);
}

}  // namespace inlay::dist
