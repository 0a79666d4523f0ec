// The CPU's side of kernels/indexed.h.
#pragma once

#include "kernels/indexed.h"

namespace inlay::kernels::cpu {

class CpuIndexed final : public IndexedKernels {
 public:
  void locate(const View& out, std::span<const AxisIndex> indices, const Site& site) override;
  bool are_positions(std::span<const int64_t> list, int64_t extent) override;
  void keep_last(int64_t* out, const int64_t* positions, int64_t count, int64_t extent) override;
  void take(const View& compact, const View& dense, PickedAxes axes, const int64_t* positions) override;
  void put(const View& dense, const View& compact, PickedAxes axes, const int64_t* positions, Combine combine) override;
  bool take_in_rows(const View& compact, const View& dense, const int64_t* places) override;
  bool put_in_rows(const View& dense, const View& compact, const int64_t* places, Combine combine) override;
};

}  // namespace inlay::kernels::cpu
