// The CPU's side of kernels/order.h.
#pragma once

#include "kernels/order.h"

namespace inlay::kernels::cpu {

class CpuOrder final : public OrderKernels {
 public:
  void sort(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) override;
  void search(int64_t* out, const View& sorted, const View& values, bool right) override;
};

}  // namespace inlay::kernels::cpu
