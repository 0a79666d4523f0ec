// Attention by other ops, a few queries at a time.
#pragma once

#include "ops/recomputing.h"

namespace inlay::core {

struct AttentionOptions {
  bool is_causal;
  double scale;
  double dropout;
};

// The inputs are the query, the key, the value and the mask, shaped as in kernels/attention.h. The mask may be
// undefined, and may have sizes of 1 that broadcast.
Tensor composed_attention(const Tensors& inputs, const AttentionOptions& options);

}  // namespace inlay::core
