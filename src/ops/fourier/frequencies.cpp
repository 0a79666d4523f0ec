// The frequencies of a transform's terms, and their order.
#include <cmath>

#include "ops/composing.h"
#include "ops/creation/options.h"

namespace inlay::core {
namespace {

// The first so many.
Tensor frequencies(int64_t count, int64_t length, double spacing, bool wraps, const Options& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  if (length < 0) fail("the number of samples cannot be negative, but is {}", length);
  if (spacing == 0 || !std::isfinite(spacing)) fail("the spacing must be finite and not 0, but is {}", spacing);
  if (!is_differentiable(dtype)) fail<DTypeError>("the dtype must be floating or complex, not {}", dtype);
  Tensor cycles = arange(length > 0 ? count : 0, {float64, options.device});
  if (wraps) cycles = where(2 * cycles < length, cycles, cycles - length);
  return finished((cycles / (static_cast<double>(length) * spacing)).to(dtype), options);
}

Tensor shifted(const Tensor& x, const Axes& axes, int sign) {
  const Shape chosen = axis_list(axis_set(axes, impl(x).rank()), impl(x).rank());
  if (chosen.empty()) return x.clone();
  Shape shifts;
  for (const int64_t axis : chosen) shifts.push_back(sign * (x.size(axis) / 2));
  return x.roll(shifts, chosen);
}

}  // namespace

Tensor op_fftfreq(int64_t n, double d, const Options& options) { return frequencies(n, n, d, true, options); }

Tensor op_rfftfreq(int64_t n, double d, const Options& options) { return frequencies(n / 2 + 1, n, d, false, options); }

Tensor op_fftshift(const Tensor& x, const Axes& axes) { return shifted(x, axes, 1); }

Tensor op_ifftshift(const Tensor& x, const Axes& axes) { return shifted(x, axes, -1); }

}  // namespace inlay::core
