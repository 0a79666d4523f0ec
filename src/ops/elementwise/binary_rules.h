// What the further functions of two elements share.
#pragma once

#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/fused/under_mask.h"

namespace inlay::core {

// From the incoming gradient and the two operands, which are tensors of one dtype that is not a half type.
using BinaryRule = Tensor (*)(const Tensor& g, const Tensor& x, const Tensor& y);

inline Tensor same(const Tensor& g, const Tensor& /*x*/, const Tensor& /*y*/) { return g; }
inline Tensor flat(const Tensor& g, const Tensor& /*x*/, const Tensor& /*y*/) { return zeros_like(g); }

// What the derivatives are like where both operands are 0. See Note [Singular points].
enum class Origin { regular, cusp, pole };

// Gives `out`, which was computed from the operands, a gradient for each.
inline Tensor with_rules(Tensor out, const Operand& a, const Operand& b, BinaryRule for_first, BinaryRule for_second,
                         Origin origin = Origin::regular) {
  Record record{out, {a, b}};
  if (!record) return out;
  const SavedOperand first = record.save_operand(a);
  const SavedOperand second = record.save_operand(b);
  const auto rule = [=](Backward& back) {
    const DType dtype = computed(back.grad().dtype());
    const Tensor x = as_tensor(first.get(), dtype);
    const Tensor y = as_tensor(second.get(), dtype);
    if (back.wants(0)) back.give(0, for_first(back.grad(), x, y));
    if (back.wants(1)) back.give(1, for_second(back.grad(), x, y));
  };
  const auto at_origin = [=] {
    return (as_tensor(first.get(), float64) == 0) & (as_tensor(second.get(), float64) == 0);
  };
  switch (origin) {
    case Origin::regular: record(rule); break;
    case Origin::cusp: record(with_cusps(rule, at_origin)); break;
    case Origin::pole: record(with_poles(rule, at_origin)); break;
  }
  return out;
}

// The whole of a method of one operand. `body` is given both, and may run under their mask.
template <class Body>
Tensor binary(const char* name, const Tensor& x, const Operand& other, const Body& body) {
  return composed(name, other.caller(), {&x, &other.tensor()}, [&] { return elementwise(x, other, body); });
}

}  // namespace inlay::core
