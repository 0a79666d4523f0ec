// Tensors whose values follow a rule: constants, ranges and the identity.
#include "ops/creation/options.h"

#include <cmath>

#include "inlay/creation.h"
#include "ops/declarations.h"
#include "tensor/input.h"

namespace inlay {

using namespace core;
using kernels::Sequence;

Options core::options_like(const Tensor& other, Options options) {
  return {options.dtype.value_or(other.dtype()), options.device.value_or(other.device()), options.requires_grad};
}

Tensor core::finished(Tensor t, const Options& options) {
  if (options.requires_grad) t.requires_grad_();
  return t;
}

Tensor core::generate(const Shape& shape, const Sequence& sequence, DType dtype, const Options& options) {
  Tensor out = allocate(shape, options.dtype.value_or(dtype), device_in(options));
  impl(out).backend().creation().generate(view_of(out), sequence);
  return finished(std::move(out), options);
}

namespace {

Tensor filled(const Shape& shape, const Scalar& value, DType dtype, const Options& options) {
  const Constant constant = Constant::of(value, options.dtype.value_or(dtype));
  Tensor out = allocate(shape, constant.dtype, device_in(options));
  impl(out).backend().movement().copy(view_of(out), constant.view());
  return finished(std::move(out), options);
}

Scalar real_number(const Operand& operand) {
  if (is_complex(result_type({operand}))) fail("takes real numbers, not complex ones");
  if (operand.is_number()) return operand.number();
  const Tensor& t = operand.tensor();
  return is_floating_point(t.dtype()) ? Scalar(t.item<double>()) : Scalar(t.item<int64_t>());
}

void require_in_range(const Scalar& first, const Scalar& last, DType dtype) {
  require_fit(first, dtype);
  require_fit(last, dtype);
}

Tensor integer_range(int64_t start, int64_t stop, int64_t step, const Options& options) {
  const __int128_t distance = __int128_t{stop} - start;
  const int64_t nearly_a_step = step > 0 ? step - 1 : step + 1;
  const __int128_t length = (distance + nearly_a_step) / step;
  const auto count = static_cast<int64_t>(std::clamp<__int128_t>(length, 0, max_bytes));
  if (count > 0)
    require_in_range(start, static_cast<int64_t>(start + __int128_t{count - 1} * step), options.dtype.value_or(int64));
  return generate({count}, {.kind = Sequence::Kind::integer_range, .first = start, .count = step}, int64, options);
}

}  // namespace

Tensor core::op_empty(const Shape& shape, const Options& options) {
  // Not every byte is a bool or an int4, and kernels rely on that.
  if (options.dtype == bool_ || options.dtype == DType::int4) return filled(shape, 0, get_default_dtype(), options);
  return finished(allocate(shape, options.dtype.value_or(get_default_dtype()), device_in(options)), options);
}

Tensor core::op_zeros(const Shape& shape, const Options& options) {
  return filled(shape, 0, get_default_dtype(), options);
}

Tensor core::op_ones(const Shape& shape, const Options& options) {
  return filled(shape, 1, get_default_dtype(), options);
}

Tensor core::op_full(const Shape& shape, const Scalar& value, const Options& options) {
  return filled(shape, value, default_dtype(value), options);
}

Tensor core::op_arange(const Operand& start, const Operand& stop, const Operand& step, const Options& options) {
  const Scalar from = real_number(start);
  const Scalar to = real_number(stop);
  const Scalar by = real_number(step);
  const double length = std::ceil((to.real() - from.real()) / by.real());
  if (!std::isfinite(length) || !std::isfinite(by.real()))
    fail("cannot count from {} to {} in steps of {}", from.real(), to.real(), by.real());
  if (from.fits_int64() && to.fits_int64() && by.fits_int64())
    return integer_range(from.integer(), to.integer(), by.integer(), options);
  const auto count = static_cast<int64_t>(std::clamp(length, 0.0, static_cast<double>(max_bytes)));
  if (count > 0)
    require_in_range(from, from.real() + (length - 1) * by.real(), options.dtype.value_or(get_default_dtype()));
  return generate({count}, {.kind = Sequence::Kind::real_range, .start = from.real(), .step = by.real()},
                  get_default_dtype(), options);
}

Tensor core::op_linspace(double start, double stop, int64_t count, const Options& options) {
  if (count < 0) fail("the count cannot be negative, but is {}", count);
  require_in_range(start, stop, options.dtype.value_or(get_default_dtype()));
  const Sequence range{.kind = Sequence::Kind::evenly_spaced, .count = count, .start = start, .stop = stop};
  return generate({count}, range, get_default_dtype(), options);
}

Tensor core::op_eye(int64_t rows, int64_t columns, const Options& options) {
  Tensor out = zeros({rows, columns}, {options.dtype, options.device});
  const Impl& matrix = impl(out);
  const Layout diagonal{{std::min(rows, columns)}, {columns + 1}};
  matrix.backend().movement().copy(matrix.view(diagonal), Constant::of(1, matrix.dtype).view());
  return finished(std::move(out), options);
}

}  // namespace inlay
