// Ops that give or combine truth values. None has a gradient.
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/composing.h"
#include "ops/fused/temporaries.h"
#include "ops/fused/under_mask.h"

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
      dtype = given.fits_int64() && is_integer(promoted) && promoted != DType::uint64 ? int64 : widest;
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

// An int64 that is in the same order as this uint64.
Tensor as_signed(Input x) {
  const Tensor bits = x.tensor != nullptr ? cast(x, int64) : full({}, *x.number, {DType::uint64}).to(int64);
  return bits ^ INT64_MIN;
}

Tensor compare_in(DType dtype, Op op, Input x, Input y) {
  if (dtype == DType::uint64) return map(op, {as_signed(x), as_signed(y)}, int64, bool_);
  return map(op, {x, y}, dtype, bool_);
}

Tensor compare(Op op, unsigned kinds, Input x, Input y) {
  const DType dtype = result_type({x, y});
  require_arithmetic({}, dtype, kinds);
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
    return map(op, {rounded_to(*x.tensor, dtype), rounded_to(*y.tensor, dtype)}, dtype, bool_);
  // A 0-d integer must not wrap into the other's dtype.
  return compare_in(is_integer(dtype) ? promote_types(x.tensor->dtype, y.tensor->dtype) : dtype, op, x, y);
}

using Role = Handle::Role;

// C++ reads 0 < x < 1 as (0 < x) < 1. Comparing two masks, or asking whether one equals a number, has a meaning.
void refuse_chain(const Operand& left, const Operand& right, Role role) {
  const Role before = Handle::role(left.tensor());
  const bool is_chained = before == role || (before == Role::equality && role == Role::ordering);
  if (is_chained && (right.is_number() ? right.number().dtype() : right.tensor().dtype()) != bool_)
    fail("comparisons do not chain in C++; for 0 < x < 1, write (0 < x) & (x < 1)");
}

enum class Sides { in_order, swapped };

template <class Functor>
Tensor compare(const char* name, Operand& a, Operand& b, Role role, Sides sides = Sides::in_order) {
  const Scope scope(name, a.caller());
  const Temporary temporaries[] = {Temporary(a), Temporary(b)};
  refuse_chain(a, b, role);
  const auto body = [sides](const Operand& x, const Operand& y) {
    return sides == Sides::swapped ? compare(op_of<Functor>, Functor::kinds, y, x)
                                   : compare(op_of<Functor>, Functor::kinds, x, y);
  };
  return Handle::with_role(elementwise(a, b, body), role);
}

template <class Functor>
Tensor bitwise(const char* name, Operand& a, Operand& b) {
  const Scope scope(name, a.caller());
  const Temporary temporaries[] = {Temporary(a), Temporary(b)};
  return elementwise(a, b, [](const Operand& x, const Operand& y) {
    return map<Functor>({x, y}, result_type({x, y}));
  });
}

template <class Functor>
Tensor classify(const char* name, const Tensor& x, bool if_exact, Caller caller) {
  const Scope scope(name, caller);
  if (!is_differentiable(x.dtype())) return full_like(x, if_exact, {bool_});
  return elementwise(x, [](const Tensor& in) { return map(op_of<Functor>, {in}, in.dtype(), bool_); });
}

Tensor complement(Input x) {
  const DType dtype = result_type({x});
  return map<op::Xor>({x, Scalar(dtype == uint8 ? UINT8_MAX : -1)}, dtype);
}

bool none_set(const Tensor& mask) { return mask.sum().item<int64_t>() == 0; }

}  // namespace

#pragma GCC visibility push(default)  // g++ does not give a hidden friend its class's visibility
Tensor operator==(Operand a, Operand b) { return compare<op::Equal>("eq", a, b, Role::equality); }
Tensor operator!=(Operand a, Operand b) { return compare<op::NotEqual>("ne", a, b, Role::equality); }
Tensor operator<(Operand a, Operand b) { return compare<op::Less>("lt", a, b, Role::ordering); }
Tensor operator<=(Operand a, Operand b) { return compare<op::LessEqual>("le", a, b, Role::ordering); }
Tensor operator>(Operand a, Operand b) { return compare<op::Less>("gt", a, b, Role::ordering, Sides::swapped); }
Tensor operator>=(Operand a, Operand b) { return compare<op::LessEqual>("ge", a, b, Role::ordering, Sides::swapped); }

Tensor operator&(Operand a, Operand b) { return bitwise<op::And>("bitwise_and", a, b); }
Tensor operator|(Operand a, Operand b) { return bitwise<op::Or>("bitwise_or", a, b); }
Tensor operator^(Operand a, Operand b) { return bitwise<op::Xor>("bitwise_xor", a, b); }

Tensor operator~(Operand a) {
  const Scope scope("bitwise_not", a.caller());
  const Temporary temporary(a);
  return a.is_number() ? complement(a) : elementwise(a.tensor(), complement);
}
#pragma GCC visibility pop

Tensor isnan(const Tensor& x, Caller caller) {
  const Scope scope("isnan", caller);
  return elementwise(x, [](const Tensor& in) { return compare(op_of<op::NotEqual>, op::NotEqual::kinds, in, in); });
}

Tensor isinf(const Tensor& x, Caller caller) { return classify<op::IsInf>("isinf", x, false, caller); }
Tensor isfinite(const Tensor& x, Caller caller) { return classify<op::IsFinite>("isfinite", x, true, caller); }

bool equal(const Tensor& a, const Tensor& b, Caller caller) {
  const Scope scope("equal", caller);
  return a.shape() == b.shape() && none_set(a != b);
}

bool allclose(const Tensor& a, const Tensor& b, const Tolerance& tolerance, Caller caller) {
  const Scope scope("allclose", caller);
  return none_set(~a.isclose(b, tolerance));
}

Tensor detail::methods::Elementwise::isclose(const Tensor& other, Caller caller) const {
  return isclose(other, Tolerance(), caller);
}

Tensor detail::methods::Elementwise::isclose(const Tensor& other, const Tolerance& tolerance, Caller caller) const {
  const Scope scope("isclose", caller);
  if (!(tolerance.rtol >= 0 && tolerance.atol >= 0))
    fail("tolerances cannot be negative, but rtol is {} and atol is {}", tolerance.rtol, tolerance.atol);
  const Unrecorded unrecorded;
  const DType promoted = promote_types(self(this).dtype(), other.dtype());
  const DType dtype = is_differentiable(promoted) ? computed(promoted) : float64;
  const Tensor x = self(this).to(dtype);
  const Tensor y = other.to(dtype);
  const Tensor error = (x - y).abs();
  const Tensor close = (x == y) | (error.isfinite() & (error <= tolerance.atol + tolerance.rtol * y.abs()));
  return tolerance.equal_nan ? close | (x.isnan() & y.isnan()) : close;
}

}  // namespace inlay
