// A GPU's side of kernels/rowwise.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaRowwise final : public RowwiseKernels {
 public:
  explicit CudaRowwise(Gpu& gpu) : gpu_(gpu) {}

  bool softmax(Softmax kind, const View& out, const View& in, const View* mask) override;
  bool softmax_grad(Softmax kind, const View& out, const View& grad, const View& result) override;
  bool layer_norm(const View& out, const View& stats, const View& in, const View* weight, const View* bias,
                  double eps) override;
  bool layer_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                       const View* weight) override;
  bool cross_entropy(const View& losses, const View& stats, const View& logits, const View& targets, int64_t ignored,
                     const Site& site) override;
  bool cross_entropy_grad(const View& out, const View& grad, const View& logits, const View& stats, const View& targets,
                          int64_t ignored) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
