#include "ops/elementwise/unsigned.h"

#include "inlay/creation.h"
#include "ops/declarations.h"

namespace inlay::core {
namespace {

Tensor flip_top_bit(const Tensor& bits) { return bits ^ INT64_MIN; }

// With zeros from the left, and 0 for a count of 64 or more.
Tensor logical_shift(const Tensor& bits, const Tensor& count) {
  return ((bits & INT64_MAX) >> count) | ((bits < 0).to(int64) << (63 - count));
}

// Half the dividend is never negative, and twice its quotient is short by at most one. A divisor with its top bit set
// goes in at most once.
Tensor unsigned_quotient(const Tensor& a, const Tensor& b) {
  const Tensor half = (a >> 1) & INT64_MAX;
  const Tensor estimate = inlay::where(b < 0, 0, map<op::FloorDivide>({half, b}, int64) << 1);
  return estimate + (flip_top_bit(a - estimate * b) >= flip_top_bit(b));
}

// Modulo 2^64, powers from the 64th on repeat every 2^62. So an exponent that would read as negative has a stand-in.
Tensor signed_exponent(const Tensor& exponent) {
  return inlay::where(exponent < 0, (exponent & INT64_MAX) | (int64_t{1} << 62), exponent);
}

// An op on the bits of uint64s, if the signed one would give other bits; else undefined. One of a single operand has it
// twice.
Tensor composed_for_uint64(Op op, Input x, Input y) {
  const auto a = [&] { return int64_bits(x); };
  const auto b = [&] { return int64_bits(y); };
  const auto on_keys = [&](DType result) { return map(op, {flip_top_bit(a()), flip_top_bit(b())}, int64, result); };
  if (op == op_of<op::Less> || op == op_of<op::LessEqual>) return on_keys(bool_);
  if (op == op_of<op::Minimum> || op == op_of<op::Maximum>) return flip_top_bit(on_keys(int64));
  if (op == op_of<op::Abs>) return a();
  if (op == op_of<op::Sign>) return a() != 0;
  if (op == op_of<op::ShiftRight>) return logical_shift(a(), b());
  if (op == op_of<op::Pow>) return map<op::Pow>({a(), signed_exponent(b())}, int64);
  if (op == op_of<op::FloorDivide>) return unsigned_quotient(a(), b());
  if (op != op_of<op::Remainder> && op != op_of<op::Fmod>) return {};
  const Tensor dividend = a();
  const Tensor divisor = b();
  return dividend - unsigned_quotient(dividend, divisor) * divisor;
}

// An input with a value of the unsigned dtype, in a form that a kernel casts rightly to computed(dtype).
class UnsignedInput {
 public:
  UnsignedInput(Input given, DType dtype) : given_(given) {
    if (given.number != nullptr) {
      number_ = as_computed(*given.number, dtype);
    } else if (promote_types(given.tensor->dtype, dtype) != dtype) {  // a 0-d tensor, which wraps
      narrowed_ = cast(given, dtype);
    }
  }
  operator Input() const {
    if (given_.number != nullptr) return number_;
    return narrowed_.defined() ? Input(narrowed_) : given_;
  }

 private:
  Input given_;
  Scalar number_ = 0;
  Tensor narrowed_;
};

bool may_be_negative_integer(Input x) {
  if (x.number != nullptr) return x.number->fits_int64() && x.number->integer() < 0;
  return is_integer(x.tensor->dtype) && range_of(x.tensor->dtype).low < 0;
}

}  // namespace

// No functor of three operands that `map` is given takes integers.
Tensor map_unsigned(Op op, Inputs inputs, DType dtype, DType result) {
  const UnsignedInput x(*inputs.begin(), dtype);
  const UnsignedInput y(*std::prev(inputs.end()), dtype);
  if (dtype == uint64) {
    const Tensor composed = composed_for_uint64(op, x, y);
    if (composed.defined()) return result == bool_ ? composed : cast(composed, result);
  }
  return inputs.size() == 1 ? map(op, {x}, computed(dtype), result) : map(op, {x, y}, computed(dtype), result);
}

Scalar as_computed(const Scalar& number, DType dtype) {
  return is_wide_unsigned(dtype) ? kernels::load_as<int64_t>(Constant::of(number, dtype).bytes, dtype) : number;
}

Tensor order_keys(const Tensor& x) {
  if (x.dtype() == uint64) return flip_top_bit(x.to(int64));
  return is_wide_unsigned(x.dtype()) ? x.to(computed(x.dtype())) : x;
}

Tensor from_order_keys(const Tensor& keys, DType dtype) {
  return (dtype == uint64 ? flip_top_bit(keys) : keys).to(dtype);
}

bool needs_uint64(Input x) {
  return x.number != nullptr ? x.number->dtype() == int64 && !x.number->fits_int64() : x.tensor->dtype == uint64;
}

bool share_no_integer_dtype(Input x, Input y) {
  return (needs_uint64(x) && may_be_negative_integer(y)) || (needs_uint64(y) && may_be_negative_integer(x));
}

Tensor int64_bits(Input x) {
  return x.number != nullptr ? full({}, x.number->integer()) : handle_of(*x.tensor).to(int64);
}

}  // namespace inlay::core
