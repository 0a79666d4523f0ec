// pow.
#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/map.h"

namespace inlay {

using namespace core;

namespace {

// The commonest powers have kernels of their own, which are many times faster. Undefined for any other.
Tensor common_power(Input base, double n, DType dtype) {
  if (n == 1) return cast(base, dtype);
  if (n == 2) return map<op::Mul>({base, base}, dtype);
  if (n == 3) {
    const Tensor square = map<op::Mul>({base, base}, computed(dtype));
    return map<op::Mul>({square, base}, dtype);
  }
  if (n == -1) return map<op::Div>({Scalar(1), base}, dtype);
  if (n == 0.5) return is_complex(dtype) ? map<op::Sqrt>({base}, dtype) : map<op::HalfPower>({base}, dtype);
  if (n == -0.5) return is_complex(dtype) ? map<op::Rsqrt>({base}, dtype) : map<op::InverseHalfPower>({base}, dtype);
  return {};
}

Tensor power(Input base, Input exponent, DType dtype) {
  if (base.tensor != nullptr && exponent.number != nullptr && exponent.number->imag() == 0) {
    const double n = exponent.number->real();
    if (n < 0 && is_integer(dtype))
      fail("an integer cannot be raised to a negative power; cast it to a floating dtype");
    if (Tensor out = common_power(base, n, dtype); out.defined()) return out;
  }
  // An exponent that wrapped into a narrow dtype would give another power altogether.
  const bool exponent_may_wrap =
      is_integer(dtype) && (exponent.tensor == nullptr || promote_types(exponent.tensor->dtype, dtype) != dtype);
  if (exponent_may_wrap && base.number != nullptr) require_fit(*base.number, dtype);
  const DType wide = exponent.number != nullptr ? total_dtype(dtype) : int64;
  return map(op_of<op::Pow>, {base, exponent}, exponent_may_wrap ? wide : dtype, dtype);
}

// n * x^(n - 1), which is 0 where n is, even at x = 0.
Tensor slope_in_base(const Tensor& x, const Operand& n) {
  const Tensor factor = as_tensor(n, x.dtype());
  const bool is_real_number = n.is_number() && n.number().imag() == 0;
  return absorbing_mul(factor, is_real_number ? pow(x, n.number().real() - 1) : pow(x, factor - 1));
}

// y * log(x), where y = x^n. It is 0 where x is 0 and y is finite.
Tensor slope_in_exponent(const Tensor& x, const Tensor& n, const Tensor& y) {
  const Tensor is_flat = (x == 0) & (real(n) >= 0);
  return y * log(where(is_flat, 1, x));
}

}  // namespace

Tensor core::op_pow(const Operand& base, const Operand& exponent) {
  const DType dtype = result_type({base, exponent});
  require_arithmetic({base, exponent}, dtype, op::Pow::kinds);
  Tensor out = power(base, exponent, dtype);
  if (Record record{out, {base, exponent}}) {
    const Saved result = record.save_if(record.needs(1) && !is_half(dtype), out);
    const SavedOperand saved_base = record.save_operand(base);
    const SavedOperand n = record.save_operand(exponent);
    const auto rule = [dtype, result, saved_base, n](Backward& b) {
      const Tensor x = as_tensor(saved_base.get(), computed(dtype));
      if (b.wants(0)) b.give(0, chain(b.grad(), slope_in_base(x, n.get())));
      if (!b.wants(1)) return;
      const Tensor exponents = n.tensor.get();
      const Tensor y = is_half(dtype) ? pow(x, exponents.to(float32)) : b.result(result);
      b.give(1, chain(b.grad(), slope_in_exponent(x, exponents, y)));
    };
    const bool is_smooth = !record.needs(0) || (exponent.is_number() && exponent.number().real() >= 1);
    if (is_smooth) {
      record(rule);
    } else {
      record(with_poles(rule, [dtype, saved_base, n] {
        const Tensor exponents = as_tensor(n.get(), dtype);
        return (saved_base.tensor.get() == 0) & (real(exponents) < 1) & (exponents != 0);
      }));
    }
  }
  return out;
}

}  // namespace inlay
