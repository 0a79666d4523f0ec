// Sums and means over any axes.
#include "kernels/cuda/reduction/kernels.h"
#include "kernels/cuda/reduction/lines.cuh"
#include "kernels/cuda/reduction/total.cuh"

namespace inlay::kernels::cuda {
namespace {

template <class T>
struct Summer {
  using Result = Total<T>;

  __device__ Result none() const { return {}; }
  template <class In>
  __device__ void add(Result& total, In x, int64_t /*index*/) const {
    total.add(convert<T>(x));
  }
  __device__ void store(const Result& total, std::byte* to) const { store_as(to, out_type, total.over(divisor)); }

  DType out_type;
  typename Result::Divisor divisor;
};

}  // namespace

void CudaReduction::sum(const View& out, const View& in, double divisor) {
  if (out.numel() == 0) return;
  const ReductionJob job = ReductionJob::of(out, in, Order::memory);
  with_type_of_kind<all_kinds>(in.dtype, [&]<class T>(T) {
    using Divisor = typename Total<Reduced<T>>::Divisor;
    reduce<T>(gpu_, job, Summer<Reduced<T>>{out.dtype, Divisor::of(divisor)});
  });
}

}  // namespace inlay::kernels::cuda
