// A running sum that stays accurate at any length and in any order, and that never overflows on the way. Sums of
// float32 use no float64, which most GPUs run 32 to 64 times slower.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace inlay::kernels::cuda {

// A number kept as high + low, where `low` collects what was rounded away from `high`. Only float needs it.
template <class T>
struct TwoPart {
  static constexpr bool keeps_low = std::is_same_v<T, float>;

  static TwoPart of(double x) {
    const auto rounded = static_cast<T>(x);
    return {rounded, static_cast<T>(x - rounded)};
  }

  __device__ static TwoPart of_count(int64_t count) {
    const auto rounded = static_cast<T>(count);
    return {rounded, static_cast<T>(count - static_cast<int64_t>(rounded))};
  }

  // Knuth's TwoSum.
  __device__ void add(T x) {
    const T sum = high + x;
    if constexpr (keeps_low) {
      const T taken = sum - high;
      low += (high - (sum - taken)) + (x - taken);
    }
    high = sum;
  }
  __device__ void add(const TwoPart& other) {
    add(other.high);
    if constexpr (keeps_low) low += other.low;
  }
  __device__ T value() const { return keeps_low && std::isfinite(high) ? high + low : high; }
  __device__ T over(const TwoPart& divisor) const {
    const T rough = value() / divisor.high;
    if (!keeps_low || !std::isfinite(rough)) return rough;
    const T remainder = std::fma(-rough, divisor.high, high) + low - rough * divisor.low;
    return rough + remainder / divisor.high;
  }

  T high;
  T low;
};

// T is float or double. Huge elements, with infinities and NaNs, are added apart from the rest, in a larger unit.
template <class T>
struct Total {
  using Value = T;
  using Divisor = TwoPart<T>;
  static constexpr T unit = 0x1p64;
  static constexpr T huge = static_cast<T>(std::is_same_v<T, float> ? 0x1p80 : 0x1p960);

  __device__ void add(T x) {
    if (std::fabs(x) < huge) {
      ordinary.add(x);
    } else {
      in_units.add(x / unit);
    }
  }
  __device__ void add(const Total& other) {
    ordinary.add(other.ordinary);
    if (other.has_huge()) in_units.add(other.in_units);
  }
  __device__ T value() const { return has_huge() ? all_in_units().value() * unit : ordinary.value(); }
  __device__ T over(const Divisor& divisor) const {
    if (divisor.high == 1) return value();
    return has_huge() ? all_in_units().over(divisor) * unit : ordinary.over(divisor);
  }

  __device__ bool has_huge() const { return in_units.high != 0 || in_units.low != 0; }
  __device__ TwoPart<T> all_in_units() const {
    TwoPart<T> all = in_units;
    all.add(TwoPart<T>{ordinary.high / unit, ordinary.low / unit});
    return all;
  }

  TwoPart<T> ordinary;
  TwoPart<T> in_units;
};

template <class T>
struct Total<Complex<T>> {
  using Value = Complex<T>;
  using Divisor = TwoPart<T>;

  __device__ void add(Value z) {
    re.add(z.re);
    im.add(z.im);
  }
  __device__ void add(const Total& other) {
    re.add(other.re);
    im.add(other.im);
  }
  __device__ Value value() const { return {re.value(), im.value()}; }
  __device__ Value over(const Divisor& divisor) const { return {re.over(divisor), im.over(divisor)}; }

  Total<T> re;
  Total<T> im;
};

// Integers wrap, and are never divided.
template <>
struct Total<int64_t> {
  using Value = int64_t;
  using Divisor = TwoPart<float>;

  __device__ void add(int64_t x) { sum = op::Add::apply(sum, x); }
  __device__ void add(const Total& other) { add(other.sum); }
  __device__ int64_t value() const { return sum; }
  __device__ int64_t over(const Divisor& /*divisor*/) const { return sum; }

  int64_t sum;
};

// The type in which elements of type T are added or compared.
template <class T>
using Reduced = std::conditional_t<std::is_integral_v<T>, int64_t, Computed<T>>;

// For across_group.
struct AddTotals {
  template <class T>
  __device__ static Total<T> apply(Total<T> a, const Total<T>& b) {
    a.add(b);
    return a;
  }
};

}  // namespace inlay::kernels::cuda
