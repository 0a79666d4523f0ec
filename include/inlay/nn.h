// Matrix products and the layers of neural networks, as functions.
#pragma once

#include <cstdint>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

/// Python's a @ b, in one dtype: the last two axes multiply, the others broadcast, and a 1-D operand is a vector.
Tensor matmul(const Tensor& a, const Tensor& b, Caller = {});
/// x @ weight.T + bias, for a weight of shape [out, in] and a bias of shape [out], which may be undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, Caller = {});
/// The rows of a 2-D `weight` that `ids` name, as [ids' shape..., row length].
Tensor embedding(const Tensor& ids, const Tensor& weight, Caller = {});
/// When training, zeroes each element with probability `p` and scales the others by 1 / (1 - p).
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true, Caller = {});

/// exp(x), scaled to sum to 1 along an axis.
Tensor softmax(const Tensor& x, int64_t axis = -1, Caller = {});
/// log(softmax(x)), without its underflow.
Tensor log_softmax(const Tensor& x, int64_t axis = -1, Caller = {});
/// The softmax of the entries where the mask, which broadcasts to x, is not set. The others give 0, whatever they hold,
/// and so does a whole row with nothing left.
Tensor masked_softmax(const Tensor& x, const Tensor& mask, int64_t axis = -1, Caller = {});

/// Brings x to mean 0 and variance 1 over its last axes, whose sizes are `shape`, then scales and shifts it by `weight`
/// and `bias`, which have that shape or are undefined.
Tensor layer_norm(const Tensor& x, const Shape& shape, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5, Caller = {});

/// How the losses of a batch are combined.
enum class LossReduction { none, mean, sum };

struct CrossEntropyOptions {
  int64_t ignore_index = -100;                    ///< a target that adds no loss and no gradient
  LossReduction reduction = LossReduction::mean;  ///< the mean is over the targets that are not ignored
  Tensor weight = {};          ///< one for each class; the mean over class numbers is then a weighted one
  double label_smoothing = 0;  ///< the share of each target that is spread evenly over the classes
};

/// -log_softmax(logits) at the targets. Logits are [classes], [batch, classes] or [batch, classes, more...]. Targets
/// are class numbers, in that shape without the classes, or probabilities in that very shape.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {}, Caller = {});

}  // namespace inlay
#pragma GCC visibility pop
