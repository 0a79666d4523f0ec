// The CPU's side of kernels/rowwise.h.
#pragma once

#include "kernels/rowwise.h"

namespace inlay::kernels::cpu {

class CpuRowwise final : public RowwiseKernels {
 public:
  bool softmax(Softmax kind, const View& out, const View& in, const View* mask) override;
  bool softmax_grad(Softmax kind, const View& out, const View& grad, const View& result) override;
  bool layer_norm(const View& out, const View& stats, const View& in, const View* weight, const View* bias,
                  double eps) override;
  bool layer_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                       const View* weight) override;
  bool batch_norm(const View& out, const View& stats, const View& in, const View& weight, const View& bias,
                  double eps) override;
  bool batch_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                       const View& weight, double eps) override;
  bool cross_entropy(const View& losses, const View& stats, const View& logits, const View& targets, int64_t ignored,
                     const Site& site) override;
  bool cross_entropy_grad(const View& out, const View& grad, const View& logits, const View& stats, const View& targets,
                          int64_t ignored) override;
};

}  // namespace inlay::kernels::cpu
