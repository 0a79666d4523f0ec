// Sums and means over any axes.
#include "kernels/cuda/reduction/kernels.h"
#include "kernels/cuda/reduction/lines.cuh"
#include "kernels/cuda/reduction/reducers.cuh"

namespace inlay::kernels::cuda {

void CudaReduction::sum(const View& out, const View& in, double divisor) {
  if (out.numel() == 0) return;
  const ReductionJob job = ReductionJob::of(out, in, Order::memory);
  with_type_of_kind<all_kinds>(in.dtype, [&]<class T>(T) {
    using Divisor = typename Total<Reduced<T>>::Divisor;
    reduce<T>(gpu_, job, Summer<Reduced<T>>{out.dtype, Divisor::of(divisor)});
  });
}

}  // namespace inlay::kernels::cuda
