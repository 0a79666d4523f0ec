// Kernels that pass over each row a few times while it is in the cache. All are optional.
//
// Views are row-major, in one real floating dtype, and a row is the last axis. A row whose incoming gradient is
// all zero gives zeros and adds nothing, whatever it holds.
#pragma once

#include "kernels/fault.h"
#include "kernels/view.h"

namespace inlay::kernels {

enum class Softmax { plain, log, masked };

struct LayerNormGrads {
  const View* in;
  const View* weight;
  const View* bias;
};

class RowwiseKernels {
 public:
  virtual ~RowwiseKernels() = default;

  // `mask`, given only for Softmax::masked, broadcasts, may have any strides, and is set on the entries to leave out.
  // Those give exactly 0, whatever they hold, and a row that has no others (or only -infinity) gives zeros.
  virtual bool softmax(Softmax /*kind*/, const View& /*out*/, const View& /*in*/, const View* /*mask*/) {
    return false;
  }
  // `result` is what softmax gave, and the dtype is float32 or float64. For Softmax::masked, an entry whose result is 0
  // gets 0 and its gradient is ignored. `out` may be `grad`. See Note [Nearly certain].
  virtual bool softmax_grad(Softmax /*kind*/, const View& /*out*/, const View& /*grad*/, const View& /*result*/) {
    return false;
  }

  // `weight` and `bias` are one row each, or null. `stats` gets a RowScaling<Computed<T>> for each row.
  virtual bool layer_norm(const View& /*out*/, const View& /*stats*/, const View& /*in*/, const View* /*weight*/,
                          const View* /*bias*/, double /*eps*/) {
    return false;
  }
  virtual bool layer_norm_grad(const LayerNormGrads& /*out*/, const View& /*grad*/, const View& /*in*/,
                               const View& /*stats*/, const View* /*weight*/) {
    return false;
  }

  // As layer_norm, for each channel of float32 [batch, channels, pixels], with a weight and a bias for each. `stats` is
  // float64 [channels, 2], and gets the mean and the variance.
  virtual bool batch_norm(const View& /*out*/, const View& /*stats*/, const View& /*in*/, const View& /*weight*/,
                          const View& /*bias*/, double /*eps*/) {
    return false;
  }
  // All three are wanted. `out.in` may be `grad`.
  virtual bool batch_norm_grad(const LayerNormGrads& /*out*/, const View& /*grad*/, const View& /*in*/,
                               const View& /*stats*/, const View& /*weight*/, double /*eps*/) {
    return false;
  }

  // For logits [rows, classes] and int64 targets [rows]. `losses` is [rows] in computed(dtype), and `stats` gets a
  // ClassOdds<Computed<T>> for each row. A row whose target is `ignored` has loss 0. Another target out of range is a
  // fault, and on a GPU is treated as ignored, here and in the gradient.
  virtual bool cross_entropy(const View& /*losses*/, const View& /*stats*/, const View& /*logits*/,
                             const View& /*targets*/, int64_t /*ignored*/, const Site& /*site*/) {
    return false;
  }
  // out = grad * (softmax - one-hot), and zeros in an ignored row. `grad` is [rows] in computed(dtype), any stride.
  virtual bool cross_entropy_grad(const View& /*out*/, const View& /*grad*/, const View& /*logits*/,
                                  const View& /*stats*/, const View& /*targets*/, int64_t /*ignored*/) {
    return false;
  }
};

}  // namespace inlay::kernels
