// Ops that give truth values. None has a gradient.
#include "ops/composing.h"
#include "ops/elementwise/unsigned.h"

namespace inlay {

using namespace core;

namespace {

// A number is rounded to the tensor's dtype, so that a float32 0.1 equals 0.1. One that the dtype cannot hold is no
// error here: both sides are widened instead.
struct NumberToCompare {
  NumberToCompare(const Scalar& given, DType tensor, DType promoted) : number(given), dtype(promoted) {
    const DType widest = is_complex(promoted) ? complex128 : float64;
    Constant stored;
    if (is_differentiable(promoted) && !is_differentiable(tensor)) {
      dtype = widest;
    } else if (!stored.try_store(given, promoted)) {
      dtype = given.fits_int64() && is_integer(promoted) ? int64 : widest;
    } else if (is_floating_point(promoted)) {
      number = kernels::load_as<double>(stored.bytes, promoted);
    }
  }

  Scalar number;
  DType dtype;  // in which to compare
};

// Half types compute in float32, where a 0-d tensor of another dtype would keep digits that a number loses.
Tensor rounded_to(Impl& t, DType dtype) {
  const bool may_have_more_digits = is_floating_point(t.dtype) && promote_types(t.dtype, dtype) != dtype;
  return may_have_more_digits ? cast(t, dtype) : handle_of(t);
}

// They promote to float64, which would round them.
Tensor compare_signed_and_unsigned(Op op, Input x, Input y) {
  const Tensor left = int64_bits(x);
  const Tensor right = int64_bits(y);
  const bool if_unsigned_is_larger = needs_uint64(x) ? op == op_of<op::NotEqual> : op != op_of<op::Equal>;
  return where((left | right) < 0, if_unsigned_is_larger, map(op, {left, right}, int64, bool_));
}

Tensor compare_in(DType dtype, Op op, Input x, Input y) { return map(op, {x, y}, dtype, bool_); }

Tensor compare(Op op, Input x, Input y) {
  const DType dtype = result_type({x, y});
  require_arithmetic({}, dtype, kernels::facts_of(op).kinds);
  if (share_no_integer_dtype(x, y)) return compare_signed_and_unsigned(op, x, y);
  if (x.tensor != nullptr && y.number != nullptr) {
    const NumberToCompare right(*y.number, x.tensor->dtype, dtype);
    return compare_in(right.dtype, op, x, right.number);
  }
  if (x.number != nullptr && y.tensor != nullptr) {
    const NumberToCompare left(*x.number, y.tensor->dtype, dtype);
    return compare_in(left.dtype, op, left.number, y);
  }
  if (x.tensor == nullptr || x.tensor->dtype == y.tensor->dtype) return compare_in(dtype, op, x, y);
  if (is_floating_point(dtype))
    return compare_in(dtype, op, rounded_to(*x.tensor, dtype), rounded_to(*y.tensor, dtype));
  // A 0-d integer must not wrap into the other's dtype.
  return compare_in(is_integer(dtype) ? promote_types(x.tensor->dtype, y.tensor->dtype) : dtype, op, x, y);
}

Tensor classify(Op op, const Tensor& x, bool if_exact) {
  return is_differentiable(x.dtype()) ? map(op, {x}, x.dtype(), bool_) : full_like(x, if_exact, bool_);
}

}  // namespace

Tensor core::op_eq(const Operand& a, const Operand& b) { return compare(op_of<op::Equal>, a, b); }
Tensor core::op_ne(const Operand& a, const Operand& b) { return compare(op_of<op::NotEqual>, a, b); }
Tensor core::op_lt(const Operand& a, const Operand& b) { return compare(op_of<op::Less>, a, b); }
Tensor core::op_le(const Operand& a, const Operand& b) { return compare(op_of<op::LessEqual>, a, b); }
Tensor core::op_gt(const Operand& a, const Operand& b) { return op_lt(b, a); }
Tensor core::op_ge(const Operand& a, const Operand& b) { return op_le(b, a); }

Tensor core::op_isinf(const Tensor& x) { return classify(op_of<op::IsInf>, x, false); }
Tensor core::op_isfinite(const Tensor& x) { return classify(op_of<op::IsFinite>, x, true); }

Tensor core::op_isclose(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  if (!(tolerance.rtol >= 0 && tolerance.atol >= 0))
    fail("tolerances cannot be negative, but rtol is {} and atol is {}", tolerance.rtol, tolerance.atol);
  const Unrecorded unrecorded;
  const DType promoted = promote_types(a.dtype(), b.dtype());
  const DType dtype = is_differentiable(promoted) ? computed(promoted) : float64;
  const Tensor x = a.to(dtype);
  const Tensor y = b.to(dtype);
  const Tensor error = (x - y).abs();
  const Tensor close = (x == y) | (error.isfinite() & (error <= tolerance.atol + tolerance.rtol * y.abs()));
  return tolerance.equal_nan ? close | (x.isnan() & y.isnan()) : close;
}

}  // namespace inlay
