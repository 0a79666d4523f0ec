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
  if (is_complex(result_type({operand}))) fail<DTypeError>("takes real numbers, not complex ones");
  if (operand.is_number()) return operand.number();
  const Tensor& t = operand.tensor();
  if (t.dtype() == uint64) return t.item<uint64_t>();
  return is_floating_point(t.dtype()) ? Scalar(t.item<double>()) : Scalar(t.item<int64_t>());
}

void require_in_range(const Scalar& first, const Scalar& last, DType dtype) {
  require_fit(first, dtype);
  require_fit(last, dtype);
}

// Any int64 or uint64, in a type that holds both, and back.
__int128_t exact_integer(const Scalar& number) {
  if (number.fits_int64()) return number.integer();
  return static_cast<uint64_t>(number.integer());
}
Scalar as_number(__int128_t integer) {
  if (integer < 0) return static_cast<int64_t>(integer);
  return static_cast<uint64_t>(integer);
}

Tensor integer_range(const Scalar& from, const Scalar& to, const Scalar& by, const Options& options) {
  const __int128_t start = exact_integer(from);
  const __int128_t step = exact_integer(by);
  const __int128_t nearly_a_step = step > 0 ? step - 1 : step + 1;
  const __int128_t length = (exact_integer(to) - start + nearly_a_step) / step;
  const auto count = static_cast<int64_t>(std::clamp<__int128_t>(length, 0, max_bytes));
  if (count > 0) require_in_range(from, as_number(start + (count - 1) * step), options.dtype.value_or(int64));
  const Sequence range = {.kind = Sequence::Kind::integer_range, .first = from.integer(), .count = by.integer()};
  return generate({count}, range, int64, options);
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
  // The range is made in int64, whose bits serve a larger number only in an integer dtype.
  const bool gives_integers = options.dtype && is_integer(*options.dtype);
  const auto is_exact = [&](const Scalar& n) { return n.fits_int64() || (gives_integers && n.dtype() == int64); };
  if (is_exact(from) && is_exact(to) && is_exact(by)) return integer_range(from, to, by, options);
  const auto count = static_cast<int64_t>(std::clamp(length, 0.0, static_cast<double>(max_bytes)));
  if (count > 0)
    require_in_range(from, from.real() + (length - 1) * by.real(), options.dtype.value_or(get_default_dtype()));
  return generate({count}, {.kind = Sequence::Kind::real_range, .start = from.real(), .step = by.real()},
                  get_default_dtype(), options);
}

Tensor core::op_linspace(const Scalar& start, const Scalar& stop, int64_t count, const Options& options) {
  if (count < 0) fail("the count cannot be negative, but is {}", count);
  const DType dtype = options.dtype.value_or(inexact_dtype(result_type({start, stop})));
  const auto between = [&](double first, double last, const Options& made) {
    require_in_range(first, last, *made.dtype);
    const Sequence range{.kind = Sequence::Kind::evenly_spaced, .count = count, .start = first, .stop = last};
    return generate({count}, range, dtype, made);
  };
  require_in_range(start, stop, dtype);
  if (start.imag() == 0 && stop.imag() == 0)
    return between(start.real(), stop.real(), {dtype, options.device, options.requires_grad});
  const Options part = {real_dtype(dtype), options.device};
  const Tensor z = make_complex(between(start.real(), stop.real(), part), between(start.imag(), stop.imag(), part));
  return finished(z.to(dtype), options);
}

Tensor core::op_eye(int64_t rows, int64_t columns, const Options& options) {
  Tensor out = zeros({rows, columns}, {options.dtype, options.device});
  const Impl& matrix = impl(out);
  const Layout diagonal{{std::min(rows, columns)}, {columns + 1}};
  matrix.backend().movement().copy(matrix.view(diagonal), Constant::of(1, matrix.dtype).view());
  return finished(std::move(out), options);
}

}  // namespace inlay
