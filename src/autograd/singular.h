// Note [Singular points]. Gradient rules absorb zeros: a gradient of 0 gives 0, whatever the local derivative. That is
// right for an element that is masked out. It is wrong only where a zero that arithmetic made meets a derivative that
// is infinite at a finite point, as in cos(sqrt(x)) at 0. So an op that has such points says where they are.
//
// A pass first asks each such op. If one has any, the pass sends a probe ahead: a gradient that is NaN wherever the
// output is used, through the ordinary rules. Arithmetic cannot turn a NaN into 0, and only masking drops it, so the
// probe reaches just the elements that are live. A zero gradient at a live singular point then becomes NaN. No rule
// needs to know of any of this, and a program that meets no singular point pays one look at each such op.
#pragma once

#include "autograd/backward.h"

namespace inlay::core {

template <class Rule>
concept HasSingularPoints = requires(const Rule& rule) {
  rule.singular_points();
};

// Each of these joins a rule to a function that gives a mask of the singular points, which broadcasts to the result.

// The derivative is infinite at those points.
template <class Rule, class Points>
struct WithPoles {
  void operator()(Backward& b) const {
    b.spoil_live_zeros();
    rule(b);
  }
  Tensor singular_points() const { return points(); }

  Rule rule;
  Points points;
};

// The derivative counts as 0 at those points, as that of a norm does at the origin, but the next one is infinite.
template <class Rule, class Points>
struct WithCusps {
  void operator()(Backward& b) const {
    b.mark_live_points();
    rule(b);
  }
  Tensor singular_points() const { return Backward::first_order() ? Tensor() : points(); }

  Rule rule;
  Points points;
};

// Whether a rule that `result` leads to, among those newer than `start`, has a singular point at this order.
bool has_singular_points(Node& result, uint64_t start);

template <class Rule, class Points>
WithPoles<Rule, Points> with_poles(Rule rule, Points points) {
  return {std::move(rule), std::move(points)};
}
template <class Rule, class Points>
WithCusps<Rule, Points> with_cusps(Rule rule, Points points) {
  return {std::move(rule), std::move(points)};
}

}  // namespace inlay::core
