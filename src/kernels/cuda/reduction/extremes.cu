// The largest or smallest element over any axes, or its position.
#include "kernels/cuda/reduction/kernels.h"
#include "kernels/cuda/reduction/lines.cuh"
#include "kernels/cuda/reduction/reducers.cuh"

namespace inlay::kernels::cuda {

void CudaReduction::find_extreme(Extreme extreme, const View& out, const View& in) {
  if (out.numel() == 0) return;
  const ReductionJob job = ReductionJob::of(out, in, gives_position(extreme) ? Order::logical : Order::memory);
  with_type_of_kind<ordered>(in.dtype, [&]<class T>(T) {
    reduce<T>(gpu_, job, Seeker<Reduced<T>>{out.dtype, seeks_largest(extreme), gives_position(extreme)});
  });
}

}  // namespace inlay::kernels::cuda
