#include "dist/elementwise.h"

#include <unordered_set>

#include "autograd/views.h"
#include "ops/composing.h"

namespace inlay {

using namespace core;
using namespace dist;

namespace {

// That of the first operand that is split along an axis on which it is not broadcast.
std::optional<Split> split_of_result(const std::vector<Value>& values, const Shape& shape) {
  for (const Value& value : values) {
    if (!value.is_split()) continue;
    const Split& own = value.spread.split;
    const int axis = own.axis + rank_of(shape) - rank_of(own.shape);
    if (own.shape[own.axis] == shape[axis]) return Split{shape, axis, own.parts};
  }
  return std::nullopt;
}

// A split operand that is broadcast along its axis is a single slice, which every rank needs.
Operand slice_for_all(Value value) {
  if (value.number) return *value.number;
  return as_common(value.spread);
}

// Whether a node leads to one from before `start`, other than those that are known.
bool has_other_source(const Node* node, std::unordered_set<const Node*> known, uint64_t start) {
  std::vector<const Node*> to_visit = {node};
  while (!to_visit.empty()) {
    node = to_visit.back();
    to_visit.pop_back();
    if (node == nullptr || !known.insert(node).second) continue;
    if (node->sequence < start) return true;
    for (const Ref<Node>& input : node->inputs) to_visit.push_back(input.get());
  }
  return false;
}

std::vector<ShardedOperand> moved_from(std::initializer_list<ShardedOperand*> operands) {
  std::vector<ShardedOperand> all;
  all.reserve(operands.size());
  for (ShardedOperand* operand : operands) all.push_back(std::move(*operand));
  return all;
}

}  // namespace

Tensor& dist::tensor_in(Operand& operand) {
  if (operand.is_number()) fail("got a number where a tensor is needed");
  return Handle::tensor(operand);
}

OnParts::OnParts(std::initializer_list<ShardedOperand*> operands) : OnParts(moved_from(operands)) {}

OnParts::OnParts(std::vector<ShardedOperand> operands) {
  std::vector<Value> values = admit(operands);
  process_group_ = values[0].spread.process_group;
  for (const Value& value : values) shape_ = broadcast_shapes(shape_, value.shape());
  split_ = split_of_result(values, shape_);
  parts_.reserve(values.size());
  for (Value& value : values)
    parts_.push_back(split_ ? share_of(std::move(value), *split_) : slice_for_all(std::move(value)));
  draws_.emplace(split_ ? std::optional(process_group_->rank()) : std::nullopt);
}

OnParts::~OnParts() = default;

Tensor&& OnParts::tensor(size_t index) { return std::move(tensor_in(parts_[index])); }

Sharded OnParts::joined(Tensor&& part) {
  const Shape expected = split_ ? split_->shape_of_part(process_group_->rank()) : shape_;
  if (part.shape() != expected)
    fail("the function gave shape {} for parts of shape {}, so it does not work on each element", part.shape(),
         expected);
  const Access::Role role =
      Handle::role(part) == Handle::Role::copy ? Access::Role::part_of_selection : Access::Role::plain;
  return as_sharded(
      split_ ? Spread{process_group_, std::move(part), *split_} : Spread::common(*process_group_, std::move(part)),
      role);
}

Sharded dist::assign_result(const Sharded& target, Sharded result) {
  require_fit_in_place(result.shape(), result.dtype(), target.shape(), target.dtype());
  return target.copy_(std::move(result));
}

Sharded detail::map_elements(std::vector<ShardedOperand> operands,
                             const std::function<Tensor(const std::vector<Tensor>& parts)>& f) {
  const Scope scope("elementwise", {{}, nullptr, 0});
  std::vector<Tensor> tensors(operands.size());
  OnParts parts(std::move(operands));
  std::unordered_set<const Node*> given;
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = parts.tensor(i);
    given.insert(edge(impl(tensors[i])));
  }
  const uint64_t start = next_sequence();
  Tensor result = f(tensors);
  if (has_other_source(edge(impl(result)), std::move(given), start))
    fail(
        "the function captures a tensor that needs a gradient, which would be this rank's share alone; pass it as an "
        "operand");
  Handle::set_role(result, Handle::Role::plain);
  return parts.joined(std::move(result));
}

}  // namespace inlay
