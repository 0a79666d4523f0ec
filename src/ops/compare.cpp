// Ops that give or combine truth values. None has a gradient.
#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/map.h"

namespace inlay {

using namespace core;

namespace {

// A number is rounded to the tensor's dtype, so that a float32 0.1 equals 0.1. One that the dtype cannot hold is no
// error here: both sides are widened instead.
DType type_for_number(DType promoted, DType tensor, Scalar& number) {
  const DType widest = is_complex(promoted) ? complex128 : float64;
  if (is_differentiable(promoted) && !is_differentiable(tensor)) return widest;
  Constant stored;
  if (!stored.try_store(number, promoted)) return number.fits_int64() && is_integer(promoted) ? int64 : widest;
  if (is_floating_point(promoted)) number = kernels::load_as<double>(stored.bytes, promoted);
  return promoted;
}

template <class Functor>
Tensor compare(const char* name, const Operand& a, const Operand& b) {
  const Scope scope(name, a.caller());
  Input x(a), y(b);
  DType dtype = result_type({x, y});
  require_arithmetic({}, dtype, Functor::kinds);
  Scalar number = x.number != nullptr ? a.number() : b.number();
  Tensor rounded;
  if (x.tensor != nullptr && y.tensor != nullptr) {
    // Half types compute in float32, where a wider 0-d tensor would keep digits that a number loses.
    const bool x_is_wider = is_floating_point(x.tensor->dtype) && x.tensor->dtype > dtype;
    if (is_floating_point(dtype) && (x_is_wider || y.tensor->dtype > dtype)) {
      Input& wider = x_is_wider ? x : y;
      wider = rounded = wrap(wider.tensor->copy(dtype, wider.tensor->device()));
    }
    if (is_integer(dtype)) dtype = promote_types(x.tensor->dtype, y.tensor->dtype);  // a 0-d one must not wrap
  } else if (x.tensor != nullptr || y.tensor != nullptr) {
    dtype = type_for_number(dtype, (x.tensor != nullptr ? x : y).tensor->dtype, number);
    (x.tensor != nullptr ? y : x) = number;
  }
  return map(op_of<Functor>, {x, y}, dtype, bool_);
}

template <class Functor>
Tensor bitwise(const char* name, const Operand& a, const Operand& b) {
  const Scope scope(name, a.caller());
  return map<Functor>({a, b}, result_type({a, b}));
}

template <class Functor>
Tensor classify(const char* name, const Tensor& x, bool if_exact, Caller caller) {
  const Scope scope(name, caller);
  return is_differentiable(x.dtype()) ? map(op_of<Functor>, {x}, x.dtype(), bool_) : full_like(x, if_exact, {bool_});
}

bool none_set(const Tensor& mask) { return mask.sum().item<int64_t>() == 0; }

}  // namespace

#pragma GCC visibility push(default)  // g++ does not give a hidden friend its class's visibility
Tensor operator==(const Operand& a, const Operand& b) { return compare<op::Equal>("eq", a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return compare<op::NotEqual>("ne", a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return compare<op::Less>("lt", a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare<op::LessEqual>("le", a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return compare<op::Less>("gt", b, a); }
Tensor operator>=(const Operand& a, const Operand& b) { return compare<op::LessEqual>("ge", b, a); }

Tensor operator&(const Operand& a, const Operand& b) { return bitwise<op::And>("bitwise_and", a, b); }
Tensor operator|(const Operand& a, const Operand& b) { return bitwise<op::Or>("bitwise_or", a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return bitwise<op::Xor>("bitwise_xor", a, b); }

Tensor operator~(const Operand& a) {
  const Scope scope("bitwise_not", a.caller());
  const DType dtype = result_type({a});
  return map<op::Xor>({a, Scalar(dtype == uint8 ? UINT8_MAX : -1)}, dtype);
}
#pragma GCC visibility pop

Tensor isnan(const Tensor& x, Caller caller) { return compare<op::NotEqual>("isnan", {x, caller}, x); }
Tensor isinf(const Tensor& x, Caller caller) { return classify<op::IsInf>("isinf", x, false, caller); }
Tensor isfinite(const Tensor& x, Caller caller) { return classify<op::IsFinite>("isfinite", x, true, caller); }

bool equal(const Tensor& a, const Tensor& b, Caller caller) {
  const Scope scope("equal", caller);
  return a.shape() == b.shape() && none_set(a != b);
}

bool allclose(const Tensor& a, const Tensor& b, const Tolerance& tolerance, Caller caller) {
  const Scope scope("allclose", caller);
  if (!(tolerance.rtol >= 0 && tolerance.atol >= 0))
    fail("tolerances cannot be negative, but rtol is {} and atol is {}", tolerance.rtol, tolerance.atol);
  const detail::ModeGuard unchecked(detail::Mode::anomaly, false);
  const DType promoted = promote_types(a.dtype(), b.dtype());
  const DType dtype = is_differentiable(promoted) ? kernels::computed(promoted) : float64;
  const Tensor x = a.detach().to(dtype), y = b.detach().to(dtype), error = abs(x - y);
  const Tensor close = (x == y) | (isfinite(error) & (error <= tolerance.atol + tolerance.rtol * abs(y)));
  return none_set(~(tolerance.equal_nan ? close | (isnan(x) & isnan(y)) : close));
}

}  // namespace inlay
