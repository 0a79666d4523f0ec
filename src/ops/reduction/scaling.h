// Note [Scaling]. A result that fits its dtype must not overflow or vanish on the way. So an op whose steps could do
// either multiplies its operands by a power of two, which changes no digit, and undoes that at the end. The power has
// no history: the result is the same function whichever it is.
//
// The careful way is right for every input, and is made of ordinary ops. Where values can be read with no wait, an op
// may look at them to skip it. All such looking goes through the functions here.
#pragma once

#include <functional>

#include "ops/composing.h"

namespace inlay::core {

inline bool can_peek(const Tensor& t) { return traits_of(t).runs_at_once; }

// Each of these is false if it cannot be told at once.
bool is_known_clear(const Tensor& mask);
bool is_known_within(const Tensor& sizes, double low, double high);
// Far from both ends of their dtype's range, and so not 0.
bool is_known_moderate(const Tensor& sizes);

// The e for which 2^e and 2^-e are the last normal numbers that this dtype is computed in.
inline int exponent_limit(DType dtype) { return real_dtype(dtype) == float64 ? 1022 : 126; }

inline Tensor in_double(const Tensor& x) { return x.to(promote_types(x.dtype(), float64)); }

// The largest real or imaginary part along the axes, in size, or 0 of none. It keeps the axes, and has no history.
Tensor largest_part(const Tensor& x, const Axes& axes);

// For each size, the power of two nearest to 1 that brings its exponent between the bounds; by default, those of the
// moderate numbers. It is 1 for 0 and infinity, and NaN for NaN.
class Scaling {
 public:
  explicit Scaling(const Tensor& sizes);
  Scaling(const Tensor& sizes, int low, int high);

  bool is_needed() const { return factors_.defined(); }
  // Only if it is needed.
  const Tensor& factors() const { return factors_; }
  Tensor applied(const Tensor& x) const { return is_needed() ? x * factors_ : x; }
  Tensor undone(const Tensor& x) const { return is_needed() ? x / factors_ : x; }

 private:
  Tensor factors_;
};

// x * 2^exponents in float64, as two factors, since the power alone may be out of range.
Tensor times_power_of_two(const Tensor& x, const Tensor& exponents);
// With each factor over 2 to its one of these, the product so far along the last axis stays near 1.
Tensor steadying_exponents(const Tensor& factors);

// `plain` where that is finite, and elsewhere what a more careful way gives.
Tensor unless_overflowed(const Tensor& plain, const std::function<Tensor()>& careful);

// Adds up terms of one dtype in some pattern, each tensor of them after it has been through `prepared`.
using Preparing = std::function<Tensor(const Tensor& terms)>;
using Summing = std::function<Tensor(const Preparing& prepared)>;

// Those sums over the int64 counts, in the terms' dtype. They are carried in 64 bits, and overflow only if the quotient
// does. With no counts it is the sums of floating or complex terms. Integers are rounded by "floor" or "trunc".
Tensor careful_mean(DType dtype, const Summing& sums, const Tensor& counts, std::string_view rounding = "floor");

}  // namespace inlay::core
