// What ops that are made of other ops share.
#pragma once

#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/elementwise/map.h"
#include "tensor/dry_run.h"

namespace inlay::core {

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

void require_fit_in_place(const Shape& shape, DType dtype, const Shape& target_shape, DType target_dtype);
// Does `target = result` for an op that works in place, if the result fits the target's shape and kind of dtype.
Tensor assign_result(const Tensor& target, const Tensor& result);

}  // namespace inlay::core
