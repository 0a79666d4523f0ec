// minimum, maximum and clamp.
#include <cmath>

#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/elementwise/map.h"

namespace inlay {

using namespace core;

namespace {

enum class Keep { smaller, larger };
// Who gets the gradient where the two are equal.
enum class Tie { shared, first };

// A number beyond the dtype that can never be kept, such as 256 as the most for uint8, acts as the end of the range.
// One that would be kept is left to be refused, as in any other store.
Scalar harmless_number(const Scalar& number, DType dtype, Keep keep) {
  const bool is_never_kept = (keep == Keep::smaller) == (number.real() > 0);
  if (!is_never_kept || Constant().try_store(number, is_half(dtype) ? float32 : dtype)) return number;
  if (is_floating_point(dtype)) return std::copysign(INFINITY, number.real());
  return keep == Keep::smaller ? range_of(dtype).high : range_of(dtype).low;
}

// A 0-d tensor may be wider than the result, and must not wrap when it is cast to that.
Operand within_range(const Operand& operand, DType dtype, Keep keep) {
  if (operand.is_number()) return harmless_number(operand.number(), dtype, keep);
  const Tensor& t = operand.tensor();
  if (!is_integer(dtype) || promote_types(t.dtype(), dtype) == dtype) return t;
  return clamp(t, range_of(dtype).low, range_of(dtype).high);
}

Tensor is_dropped(const Tensor& x, const Tensor& other, Keep keep) {
  return keep == Keep::larger ? x < other : x > other;
}

Tensor choose(const Operand& a, const Operand& b, Keep keep, Tie tie) {
  const DType dtype = result_type({a, b});
  require_arithmetic({a, b}, dtype, op::Maximum::kinds);
  const Operand x = within_range(a, dtype, keep);
  const Operand y = within_range(b, dtype, keep);
  Tensor out = map(keep == Keep::larger ? op_of<op::Maximum> : op_of<op::Minimum>, {x, y}, dtype, dtype);
  if (Record record{out, {x, y}}) {
    record([keep, tie, x = record.save_operand(x), y = record.save_operand(y)](Backward& back) {
      const Tensor& g = back.grad();
      const Tensor first = as_tensor(x.get(), g.dtype());
      const Tensor second = as_tensor(y.get(), g.dtype());
      if (tie == Tie::first) {
        const Tensor second_wins = is_dropped(first, second, keep);
        if (back.wants(0)) back.give(0, where(second_wins, 0, g));
        if (back.wants(1)) back.give(1, where(second_wins, g, 0));
        return;
      }
      const Tensor share = where(first == second, g / 2, g);
      if (back.wants(0)) back.give(0, where(is_dropped(first, second, keep), 0, share));
      if (back.wants(1)) back.give(1, where(is_dropped(second, first, keep), 0, share));
    });
  }
  return out;
}

}  // namespace

Tensor core::op_minimum(const Operand& a, const Operand& b) { return choose(a, b, Keep::smaller, Tie::shared); }
Tensor core::op_maximum(const Operand& a, const Operand& b) { return choose(a, b, Keep::larger, Tie::shared); }

Tensor core::op_clamp(const Tensor& x, const std::optional<Operand>& low, const std::optional<Operand>& high) {
  if (!low && !high) fail("needs a low bound, a high bound or both");
  Tensor out = x;
  if (low && high) {  // the low bound need fit only the dtype of the result, which the high one may widen
    require_arithmetic({x}, x.dtype(), op::Maximum::kinds);
    out = x.to(result_type({x, *low, *high}));
  }
  if (low) out = choose(out, *low, Keep::larger, Tie::first);
  if (high) out = choose(out, *high, Keep::smaller, Tie::first);
  return out;
}

}  // namespace inlay
