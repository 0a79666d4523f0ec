// Tensor's methods that sort, select and count. NaN is above every number whatever its sign, and -0.0 ties with 0.0.
#pragma once

#include "inlay/methods/forward.h"

#pragma GCC visibility push(default)
namespace inlay::detail::methods {

class Order {
 public:
  struct Unique;
  struct Histogram;
  struct HistogramOptions;

  /// Ties keep their order, also when descending.
  ValuesAndIndices sort(int64_t axis = -1, bool descending = false, Caller = {}) const;
  Tensor argsort(int64_t axis = -1, bool descending = false, Caller = {}) const;
  /// The first `k` of a sort. They are in order whatever `sorted` says.
  ValuesAndIndices topk(int64_t k, int64_t axis = -1, bool largest = true, bool sorted = true, Caller = {}) const;
  /// The k-th smallest, counted from 1.
  ValuesAndIndices kthvalue(int64_t k, int64_t axis = -1, bool keepdim = false, Caller = {}) const;
  /// The lower of the middle two, as in PyTorch; quantile(0.5) is NumPy's median. Any NaN gives NaN.
  Tensor median(Caller = {}) const;
  ValuesAndIndices median(int64_t axis, bool keepdim = false, Caller = {}) const;
  Tensor nanmedian(Caller = {}) const;
  ValuesAndIndices nanmedian(int64_t axis, bool keepdim = false, Caller = {}) const;
  /// `q` is a number from 0 to 1, or a vector of them, which gives the result a new first axis. Between two elements
  /// the result is "linear", "lower", "higher", "nearest" or "midpoint".
  Tensor quantile(const Operand& q, const Axes& axes = {}, bool keepdim = false,
                  std::string_view interpolation = "linear") const;
  Tensor nanquantile(const Operand& q, const Axes& axes = {}, bool keepdim = false,
                     std::string_view interpolation = "linear") const;
  /// The least of the commonest values, and the last place that has it.
  ValuesAndIndices mode(int64_t axis = -1, bool keepdim = false, Caller = {}) const;

  /// The distinct elements, or slices along an axis, in order. All NaNs count as one, as in NumPy.
  Unique unique(std::optional<int64_t> axis = {}, Caller = {}) const;
  /// The same for runs of equal ones, with no sort.
  Unique unique_consecutive(std::optional<int64_t> axis = {}, Caller = {}) const;

  /// How often each integer from 0 occurs in this vector, or the sum of its weights.
  Tensor bincount(const Tensor& weights = Defaults::undefined(), int64_t minlength = 0, Caller = {}) const;
  /// Counts in equal bins from `min` to `max`, or over the whole range if those are equal. The last bin holds its end.
  /// The counts have this tensor's dtype, or a wider one if that cannot hold the number of its elements.
  Tensor histc(int64_t bins = 100, double min = 0, double max = 0, Caller = {}) const;
  Histogram histogram(int64_t bins = 100, Caller = {}) const;
  Histogram histogram(int64_t bins, const HistogramOptions& options, Caller = {}) const;
  /// The same between given edges, which must not decrease.
  Histogram histogram(const Tensor& edges, Caller = {}) const;
  Histogram histogram(const Tensor& edges, const HistogramOptions& options, Caller = {}) const;

  /// Draws `count` indices from a vector, or from each row, in proportion to its elements.
  Tensor multinomial(int64_t count, bool replacement = false, Caller = {}) const;
};

}  // namespace inlay::detail::methods
#pragma GCC visibility pop
