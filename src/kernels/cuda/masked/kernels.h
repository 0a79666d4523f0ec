// A GPU's side of kernels/masked.h.
#pragma once

#include "kernels/cuda/gpu.h"

namespace inlay::kernels::cuda {

class CudaMasked final : public MaskedKernels {
 public:
  explicit CudaMasked(Gpu& gpu) : gpu_(gpu) {}

  bool fill(const View& out, const View& in, const View& mask, const View& value) override;
  bool fill_grad(const View* rest, const View& total, const View& grad, const View& mask) override;
  bool update(Op op, const View& x, const View& mask, const View& number) override;

 private:
  Gpu& gpu_;
};

class CudaPacked final : public PackedKernels {
 public:
  explicit CudaPacked(Gpu& gpu) : gpu_(gpu) {}

  int64_t packed_bytes(int64_t length) override;
  void pack(const PackedMask& packed, const View& mask) override;
  int64_t count_set(const PackedMask& packed) override;
  void require_count(const PackedMask& packed, int64_t given, Fault::Kind kind, const Site& site) override;
  void split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
             const PackedMask& packed) override;
  void merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
             Elsewhere elsewhere) override;
  void nonzero(const View& out, const PackedMask& packed, std::span<const int64_t> shape) override;

 private:
  Gpu& gpu_;
};

}  // namespace inlay::kernels::cuda
