// Tensor's further reductions and scans. An empty list of axes means every axis.
#pragma once

#include "inlay/methods/forward.h"

#pragma GCC visibility push(default)
namespace inlay::detail::methods {

class Reductions {
 public:
  /// Bools and integers multiply in int64.
  Tensor prod(const Axes& axes = {}, bool keepdim = false, Caller = {}) const;
  /// These leave NaNs out.
  Tensor nansum(const Axes& axes = {}, bool keepdim = false, Caller = {}) const;
  Tensor nanmean(const Axes& axes = {}, bool keepdim = false, Caller = {}) const;
  /// (The sum of |x|^p)^(1 / p), for any p: 0 counts, and an infinity picks. Its gradient at zero is zero.
  Tensor norm(double p = 2, const Axes& axes = {}, bool keepdim = false, Caller = {}) const;
  /// The sum of a matrix's diagonal.
  Tensor trace(Caller = {}) const;
  /// The covariances of the rows. Each column may count several times, and have a weight.
  Tensor cov(int64_t correction = 1, const Tensor& frequencies = Defaults::undefined(),
             const Tensor& weights = Defaults::undefined(), Caller = {}) const;
  Tensor corrcoef(Caller = {}) const;

  Tensor cumprod(int64_t axis, Caller = {}) const;
  /// The extremes so far, and where the latest of them is. NaN wins.
  ValuesAndIndices cummax(int64_t axis, Caller = {}) const;
  ValuesAndIndices cummin(int64_t axis, Caller = {}) const;
  Tensor logcumsumexp(int64_t axis, Caller = {}) const;
  /// Each element less the one before, `n` times over, after joining on the two other tensors.
  Tensor diff(int64_t n = 1, int64_t axis = -1, const Tensor& prepend = Defaults::undefined(),
              const Tensor& append = Defaults::undefined(), Caller = {}) const;

  /// The functions of <inlay/nn.h>.
  Tensor softmax(int64_t axis = -1, Caller = {}) const;
  Tensor log_softmax(int64_t axis = -1, Caller = {}) const;
};

}  // namespace inlay::detail::methods
#pragma GCC visibility pop
