// What the kernels of rowwise.h keep of each row for its gradient, on every device. T is float or double.
//
// Note [Nearly certain]. A probability within 2^-24 of 1 rounds to 1, and a formula that then subtracts it from 1 has
// no digit left: the loss and the gradient of a confident row would be 0. So such a difference is always formed from
// the other entries of the row, which are small and keep their digits.
// - A log of a sum of exponentials is log1p of the terms other than the largest, which is 1.
// - The gradient of softmax, y * (g - sum(y * g)), first subtracts that sum as it was rounded, and then the weighted
//   sum of what is left.
// - The gradient of log_softmax, g - exp(y) * sum(g), is -expm1(y) * sum(g) - (the sum of the other g) at the one entry
//   whose y is above `dominant_log_probability`.
#pragma once

#include <limits>

#include "kernels/number.h"

namespace inlay::kernels {

// Above log(1 / 2), so that at most one entry of a row passes it.
inline constexpr double dominant_log_probability = -0.5;

// For cross_entropy. The largest logit is kept apart from the sum, since their total would round the sum away.
template <class T>
struct ClassOdds {
  static constexpr int64_t numbers = 3;

  // `others` is the sum of exp(logit - largest) over every class but the target.
  INLAY_HD static ClassOdds of(T largest, T target_logit, T others) {
    const T inverse_sum = 1 / (others + std::exp(target_logit - largest));
    return {largest, inverse_sum, others * inverse_sum};
  }
  INLAY_HD static T loss(T largest, T target_logit, T others) {
    const T shortfall = largest - target_logit;
    if (shortfall == 0) return std::log1p(others);
    return shortfall + std::log(others + std::exp(-shortfall));
  }

  T largest;
  T inverse_sum;  // a class has the probability exp(logit - largest) * inverse_sum
  T miss;         // 1 less the probability of the target
};

// For layer_norm: an element x becomes ((x * unit - mean) - residue) * scale.
template <class T>
struct RowScaling {
  static constexpr int64_t numbers = 4;
  static constexpr bool is_single = std::is_same_v<T, float>;

  // The unit in which to measure a row again, given its variance plus eps and one of its elements, both as measured
  // in a unit of 1. It is 1 unless the squares overflowed or came near to underflow.
  INLAY_HD static T better_unit(T padded_variance, T element) {
    constexpr T large = static_cast<T>(is_single ? 0x1p90 : 0x1p600);
    constexpr T tiny = static_cast<T>(is_single ? 0x1p-100 : 0x1p-900);
    if (!(padded_variance <= std::numeric_limits<T>::max())) return 1 / large;
    // Elements above 1 that differ by so little are all the same, and would overflow if they were enlarged.
    if (padded_variance < tiny && std::fabs(element) < 1) return large;
    return 1;
  }

  INLAY_HD T normalized(T x) const { return (x * unit - mean - residue) * scale; }

  T unit;     // a power of two
  T mean;     // of the elements times `unit`, rounded
  T residue;  // what that rounding left out, which may be as large as the spread of the row
  T scale;    // 1 / sqrt(variance + eps), in the same unit
};

}  // namespace inlay::kernels
