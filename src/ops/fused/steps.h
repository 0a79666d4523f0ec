// Elementwise ops as steps of a formula. See Note [Pending results]. None of these records anything.
#pragma once

#include <optional>

#include "autograd/record.h"
#include "tensor/draft.h"

namespace inlay::core {

// Whether an elementwise result should be put off.
inline bool should_put_off(const Shape& shape, DType dtype, Device device, Inputs inputs) {
  int64_t numel = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(numel, size, &numel)) return false;
  }
  return may_put_off(numel) && suits_formulas(inputs, dtype, device);
}

// Each of these gives a pending result.
Tensor put_off_map(kernels::Op op, Inputs inputs, DType compute, DType result, const Shape& shape, Device device);
Tensor put_off_select(Input mask, Input where_set, Input where_clear, DType dtype, const Shape& shape, Device device);
// In the same dtype it is a copy, which the input's later changes do not reach.
Tensor put_off_cast(Input input, DType dtype);

// target = value, or op(target, value), where the mask (if there is one) is set. All broadcast to the target.
struct FusedWrite {
  bool saves_a_pass(const Array& target) const { return (is_pending(value) || is_pending(mask)) && can_run(target); }
  bool can_run(const Array& target) const;
  // In place of Write::run.
  void run(Write& write, Impl& target) const;

  Input value;
  Input mask = {};
  std::optional<kernels::Op> op = {};
  DType compute = {};  // of the op
};

}  // namespace inlay::core
