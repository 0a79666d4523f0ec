// How a function of one element or of two is tied to its gradient.
#pragma once

#include <optional>

#include "ops/composing.h"

namespace inlay::core {

// What a gradient needs besides the incoming one. A result in a half type has lost digits, or overflowed, so there the
// input is kept, and the result is computed again in float32.
enum class Keeps { nothing, input, result };

struct Unary {
  // Gives the value, and records how that depends on x. This must outlive the graph.
  Tensor operator()(const Tensor& x) const;

  Tensor (*value)(const Tensor& x);
  Keeps keeps;
  // From the incoming gradient and what was kept, which is never in a half type.
  Tensor (*gradient)(const Tensor& g, const Tensor& kept);
  // A mask of where the derivative is infinite. See Note [Singular points].
  Tensor (*poles)(const Tensor& kept) = nullptr;
  // It does what `gradient` does in one step, for real numbers at the first order.
  std::optional<Op> gradient_functor = {};
};

bool can_use_functor(const Backward& b);
// A gradient in one step, which is either lazy or, where the engine allows, taken in place.
Tensor gradient_by_functor(Op functor, const Backward& b, const Tensor& kept);

// From the incoming gradient and the two operands, which are tensors of one dtype that is not a half type.
using BinaryRule = Tensor (*)(const Tensor& g, const Tensor& a, const Tensor& b);

inline Tensor same(const Tensor& g, const Tensor& /*a*/, const Tensor& /*b*/) { return g; }
inline Tensor flat(const Tensor& g, const Tensor& /*a*/, const Tensor& /*b*/) { return zeros_like(g); }

// What the derivatives are like where both operands are 0. See Note [Singular points].
enum class Origin { regular, cusp, pole };

// Gives `out`, which was computed from the operands, a gradient for each.
Tensor with_rules(Tensor out, const Operand& a, const Operand& b, BinaryRule for_first, BinaryRule for_second,
                  Origin origin = Origin::regular);

// An op whose entry in the table gives its gradient: that of its one operand, or those of its two.
struct TableGradient {
  const char* op;
  const Unary* unary;
  const BinaryRule* binary = nullptr;
};
std::span<const TableGradient> gradients_in_the_table();

}  // namespace inlay::core
