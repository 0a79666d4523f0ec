// Elementwise ops on sharded tensors: each rank runs the ordinary op on its part, which fuses as it would alone.
#pragma once

#include "dist/spread.h"
#include "inlay/array.h"
#include "inlay/dist/sharded_ops.h"
#include "ops/creation/draws.h"

namespace inlay::dist {

// This rank's part of each operand, such that they broadcast to its part of the result. It empties the operands.
class OnParts {
 public:
  explicit OnParts(std::vector<ShardedOperand> operands);
  OnParts(std::initializer_list<ShardedOperand*> operands);
  OnParts(const OnParts&) = delete;
  OnParts& operator=(const OnParts&) = delete;
  ~OnParts();

  // Each may be taken once. The second refuses a number.
  Operand&& operand(size_t index) { return std::move(parts_[index]); }
  Tensor&& tensor(size_t index);
  // The result of which this is the rank's part.
  Sharded joined(Tensor&& part);

 private:
  core::Ref<ProcessGroup> process_group_;
  Shape shape_;
  std::optional<Split> split_;
  std::vector<Operand> parts_;
  std::optional<core::DrawsForPart> draws_;
};

// Refuses a number.
Tensor& tensor_in(Operand& operand);

// As core::assign_result.
Sharded assign_result(const Sharded& target, Sharded result);

}  // namespace inlay::dist
