// The reducers that lines.cuh takes. T is the type in which elements are added or compared.
#pragma once

#include "kernels/cuda/reduction/total.cuh"

namespace inlay::kernels::cuda {

template <class T>
struct Summer {
  using Value = T;
  using Result = Total<T>;
  using Divisor = typename Result::Divisor;

  __device__ Result none() const { return {}; }
  template <class In>
  __device__ void add(Result& total, In x, int64_t /*index*/) const {
    total.add(convert<T>(x));
  }
  __device__ void store(const Result& total, std::byte* to) const {
    store_as(to, out_type, total.over(count != nullptr ? Divisor::of_count(*count) : divisor));
  }

  DType out_type;
  Divisor divisor;
  const int64_t* count = nullptr;  // on the GPU; if there is one, it is the divisor
};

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
  using Value = T;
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
      *reinterpret_cast<int64_t*>(to) = best.index;
    } else {
      store_as(to, out_type, ordered(best.value));
    }
  }

  DType out_type;
  bool wants_largest;
  bool wants_position;
};

}  // namespace inlay::kernels::cuda
