// The largest or smallest element over any axes, or its position.
#include "kernels/cuda/reduction/kernels.h"
#include "kernels/cuda/reduction/lines.cuh"
#include "kernels/cuda/reduction/total.cuh"

namespace inlay::kernels::cuda {
namespace {

// The first NaN, or else the first of the greatest.
template <class T>
struct Best {
  __device__ void add(const Best& other) {
    const bool earlier = other.index < index;
    const bool wins = op::is_nan(other.value) ? earlier || !op::is_nan(value)
                                              : other.value > value || (other.value == value && earlier);
    if (wins) *this = other;
  }

  T value;
  int64_t index;
};

// For a minimum, the order of the values is reversed on the way in and out.
template <class T>
struct Seeker {
  using Result = Best<T>;

  __device__ T ordered(T x) const {
    if (wants_largest) return x;
    return std::is_integral_v<T> ? -1 - x : -x;
  }
  __device__ Result none() const {
    return {std::is_integral_v<T> ? static_cast<T>(INT64_MIN) : convert<T>(-INFINITY), INT64_MAX};
  }
  template <class In>
  __device__ void add(Result& best, In x, int64_t index) const {
    best.add({ordered(convert<T>(x)), index});
  }
  __device__ void store(const Result& best, std::byte* to) const {
    if (wants_position) {
      at<int64_t>(to) = best.index;
    } else {
      store_as(to, out_type, ordered(best.value));
    }
  }

  DType out_type;
  bool wants_largest;
  bool wants_position;
};

}  // namespace

void CudaReduction::find_extreme(Extreme extreme, const View& out, const View& in) {
  if (out.numel() == 0) return;
  const ReductionJob job = ReductionJob::of(out, in, gives_position(extreme) ? Order::logical : Order::memory);
  with_type_of_kind<ordered>(in.dtype, [&]<class T>(T) {
    reduce<T>(gpu_, job, Seeker<Reduced<T>>{out.dtype, seeks_largest(extreme), gives_position(extreme)});
  });
}

}  // namespace inlay::kernels::cuda
