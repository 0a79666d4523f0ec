// What the rules of jvp share. They multiply as gradient rules do; see Note [Live tangents].
#pragma once

#include <array>

#include "transforms/rules.h"

namespace inlay::core {

// The call of an op that has at most three tensors, taken apart.
struct Parts {
  Parts(const Invocation& of, Level& at);

  Operand operand(size_t place) const { return call.operand(place, values[place]); }
  Tensor value() const { return std::move(call.with_tensors(values)[0]); }
  Tensors results(const Tensor& value, Tangent tangent) const;
  // For an op whose tangent is a map of that of its first tensor.
  Tensors results(const Tensor& value, const std::function<Tensor(const Tensor&)>& map, MapTraits traits) const;
  Tensors by_gradient(Jacobian jacobian = Jacobian::any, const Axes& reduced = {}) const {
    return by_gradient_rule(level, std::cref(call), call.tensors(), jacobian, reduced);
  }

  const Invocation& call;
  Level& level;
  std::array<Tensor, 3> values;
  std::array<Tangent, 3> tangents;
};

inline constexpr MapTraits masks_nothing = {.masks_out = false};

// Whether it is plain and records no graph, so that nothing will differentiate what is made of it.
bool is_final(const Tensor& t);
// The sums of dx / x times the products, for prod and cumprod. None unless every step is known to keep its digits.
Tensors of_moderate_product(const Parts& parts, const std::function<Tensor(const Tensor&)>& sum);

// Each gives the op's results, or none to have its own code run.
Tensors elementwise_with_tangent(const Invocation& call, Level& level);
Tensors reduction_with_tangent(const Invocation& call, Level& level);

// For a length, whose slope counts as 0 where the length is, but whose next derivative is infinite there.
Tensors with_cusp(Level& level, Tensors results);

}  // namespace inlay::core
