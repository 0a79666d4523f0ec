// Note [Under a mask]. f(a[m], b[m]) is f(a, b)[m] for any elementwise f. So while such reads are still lazy, an op
// (by its Call) runs on the tensors that they are reads of, which only adds a step to a formula, and its result is
// again a lazy read. A sum of it, or a write of it under the same mask, then needs no gather and no count. The kernel
// still gathers wherever the mask is sparse. A read that needs a gradient takes no part in this.
#pragma once

#include <optional>

#include "lazy/lazy.h"

namespace inlay::core {

// What the tensor is a read of, if it is one that may be spared.
std::optional<DenseRead> take_dense(const Tensor& t);
// values[mask], for two that nothing else holds.
Tensor lazy_read(const Tensor& values, const Tensor& mask);

}  // namespace inlay::core
