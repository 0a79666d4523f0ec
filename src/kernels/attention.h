// Attention that never holds its scores. Both kernels are optional.
#pragma once

#include "kernels/view.h"

namespace inlay::kernels {

// All but the mask are float32, and none is empty. Inputs have a last stride of 1, and outputs are row-major.
struct Attention {
  View query;  // [batch, heads, group, queries, width]
  View key;    // [batch, heads, 1, keys, width]
  View value;  // [batch, heads, 1, keys, value width]
  // Null, or [batch, heads, group, queries, keys] with any strides. A bool is set where a score counts. A float32 is
  // added, and -infinity leaves the score out.
  const View* mask;
  bool is_causal;
  float scale;
  View out;    // as the query, with the value's width
  View stats;  // two numbers for each query, which the forward leaves for the gradient
};

// They are row-major, and all are wanted.
struct AttentionGrads {
  View query;
  View key;
  View value;
};

class AttentionKernels {
 public:
  virtual ~AttentionKernels() = default;

  // Each declines inputs in which a NaN or an infinity could reach what is not allowed to see it.
  virtual bool attend(const Attention& /*attention*/) { return false; }
  // `grad` is row-major.
  virtual bool attend_grad(const AttentionGrads& /*out*/, const View& /*grad*/, const Attention& /*attention*/) {
    return false;
  }
};

}  // namespace inlay::kernels
