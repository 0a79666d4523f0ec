// What ops that are made of other ops share.
#pragma once

#include <vector>

#include "autograd/record.h"
#include "ops/elementwise/map.h"
#include "tensor/dry_run.h"

namespace inlay::core {

// The tensor whose inherited method is running.
template <class Methods>
const Tensor& self(const Methods* methods) {
  return static_cast<const Tensor&>(*methods);
}

// The whole of such an op: errors and traces name it, and DetectAnomaly looks only at its result.
template <class Steps>
Tensor composed(const char* name, Caller caller, std::initializer_list<const Tensor*> inputs, const Steps& steps) {
  const Scope scope(name, caller);
  if (!thread_state.anomaly) return steps();
  std::vector<Input> judged;
  for (const Tensor* input : inputs) judged.push_back(Input::if_defined(*input));
  const Flaw flaw = worst_flaw(judged);
  const Unjudged unjudged;
  Tensor result = steps();
  check_forward(impl(result), flaw);
  return result;
}

// An error if any element of the mask is set. "{}" in the message, which must be a literal, stands for the row-major
// position of the first. A GPU throws it at the next wait, so whatever follows must be safe to run.
void require_none(const Tensor& mask, const char* message);

// Refuses a complex tensor, and one that is for storage only.
void require_ordered(const Tensor& x);
// Refuses all but a real floating tensor, by that name.
void require_floating(const Tensor& x, const char* what);
// Refuses all but a floating or complex one.
void require_inexact(const Tensor& x);

// A 0-d tensor as one of one element, and any other as it is.
inline Tensor with_an_axis(const Tensor& t) { return t.dim() == 0 ? t.unsqueeze(0) : t; }

// 0, 1, ... as int64 on the device of `like`.
Tensor counting(int64_t count, const Tensor& like);

// Does `target = result` for an op that works in place, if the result fits the target's shape and kind of dtype.
Tensor assign_result(const Tensor& target, const Tensor& result);

}  // namespace inlay::core
