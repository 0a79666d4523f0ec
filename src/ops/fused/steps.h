// Elementwise ops and writes as steps of a formula. See Note [Lazy values]. None of these records anything.
#pragma once

#include <optional>

#include "autograd/record.h"
#include "lazy/lazy.h"
#include "lazy/threshold.h"

namespace inlay::core {

// For a Select, the two choices are cast to `result`.
Tensor lazy_map(kernels::Op op, Inputs inputs, DType compute, DType result, const Shape& shape, Device device);
// In the same dtype it is a copy, which the input's later changes do not reach.
Tensor lazy_cast(Input input, DType dtype);

// target = value, or op(target, value), where the mask (if there is one) is set. All broadcast to the target.
struct FusedWrite {
  bool saves_a_pass(const Array& target) const { return (is_lazy(value) || is_lazy(mask)) && can_run(target); }
  bool can_run(const Array& target) const;
  // In place of Write::run.
  void run(Write& write, Impl& target) const;

  Input value;
  Input mask = {};
  std::optional<kernels::Op> op = {};
  DType compute = {};  // of the op
};

}  // namespace inlay::core
