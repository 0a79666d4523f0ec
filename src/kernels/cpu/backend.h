// The CPU's back end. Each family of kernels is defined in a file of its own.
#pragma once

#include "kernels/backend.h"

namespace inlay::kernels::cpu {

class CpuBackend final : public Backend {
 public:
  CpuBackend() : Backend("cpu") {}

  void empty_cache() override;
  int64_t cached_bytes() override;
  void upload(void* device, const void* host, int64_t bytes) override;
  void download(void* host, const void* device, int64_t bytes) override;
  void copy(const View& out, const View& in) override;
  void map(Op op, DType compute, const View& out, std::span<const View> in) override;
  void masked_fill(const View& out, const View& in, const View& mask, const View& value) override;
  void masked_fill_grad(const View* rest, const View* total, const View& grad, const View& mask) override;
  void masked_update(Op op, const View& x, const View& mask, const View& number) override;
  int64_t packed_bytes(int64_t length) override;
  void pack(const PackedMask& packed, const View& mask) override;
  int64_t count_set(const PackedMask& packed) override;
  void require_count(const PackedMask& packed, int64_t given, Fault::Kind kind, const Site& site) override;
  void split(const View* compact, const View* rest, const View& dense, PickedAxes axes,
             const PackedMask& packed) override;
  void merge(const View& dense, const View& compact, PickedAxes axes, const PackedMask& packed,
             Elsewhere elsewhere) override;
  void nonzero(const View& out, const PackedMask& packed, std::span<const int64_t> shape) override;
  void locate(const View& out, std::span<const AxisIndex> indices, const Site& site) override;
  bool are_positions(std::span<const int64_t> list, int64_t extent) override;
  void keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) override;
  void take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) override;
  void put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions, bool accumulate) override;
  void reduce(Reduction reduction, const View& out, const View& in) override;
  void cumsum(const View& out, const View& in, int axis) override;
  void softmax(Softmax kind, const View& out, const View& in, const View* mask) override;
  void softmax_grad(Softmax kind, const View& out, const View& grad, const View& result, bool absorb) override;
  void layer_norm(const View& out, const View& stats, const View& in, const View* weight, const View* bias,
                  double eps) override;
  void layer_norm_grad(const LayerNormGrads& out, const View& grad, const View& in, const View& stats,
                       const View* weight, bool absorb) override;
  void cross_entropy(const View& losses, const View& log_sums, const View& logits, const View& targets, int64_t ignored,
                     const Site& site) override;
  void cross_entropy_grad(const View& out, const View& grad, const View& logits, const View& log_sums,
                          const View& targets, int64_t ignored, bool absorb) override;
  void matmul(const View& out, const View& a, const View& b, bool accumulate) override;
  void generate(const View& out, const Sequence& sequence) override;
  void adamw(const View& value, const View& grad, const View& first_moment, const View& second_moment,
             const AdamWStep& step) override;

 private:
  void* reserve(int64_t bytes) override;
  void release(void* block, int64_t bytes) noexcept override;
};

// The name of the instruction set that the kernels dispatch to, and of the BLAS in use.
std::string simd_target();
std::string blas_description();

}  // namespace inlay::kernels::cpu
