// A GPU's side of kernels/indexed.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaIndexed final : public IndexedKernels {
 public:
  explicit CudaIndexed(Gpu& gpu) : gpu_(gpu) {}

  void locate(const View& out, std::span<const AxisIndex> indices, const Site& site) override;
  void keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) override;
  void take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) override;
  void put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions, Combine combine) override;

 private:
  void put_sums(const View& dense, const View& compact, const PickPlan& plan, const int64_t* positions,
                Combine combine);

  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
