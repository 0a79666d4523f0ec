// Note [Live tangents]. The rules of jvp absorb zeros, as gradient rules do (Note [Absorbing zeros]): a tangent of 0
// stays 0, whatever the slope. That is right for an element that is masked out: one that was not perturbed, is a
// constant, was cut off by a choice, or was multiplied by a zero that has no tangent. Any other element is live. A live
// zero, which arithmetic made, must not hide an infinite slope, so at a pole it becomes NaN.
//
// So a tangent has a mask of its live elements beside it, unless all are. To count an element as live is always safe,
// since the worst result is a NaN. Most programs compute few masks, or none:
// - An op that treats each element alike shares its operand's mask, and a large one is lazy until a pole asks for it.
// - A tangent that is not 0 is live. So a result that is seen to have no zero needs no mask.
// - Only if it has one does a general rule run again, on a probe that is NaN where the tangents are live. Arithmetic
//   cannot turn a NaN into 0, and only masking drops it, as in Note [Singular points].
//
// A tangent that is not live may still have a derivative of its own, by dx or by a factor that is 0. So a rule may cut
// it off by its mask only if nothing will differentiate it.
#pragma once

#include "transforms/proxies.h"

namespace inlay::core {

// These are false if it cannot be told at once. The second looks only at a few elements that have been computed.
bool is_known_nonzero(const Tensor& t);
bool is_plainly_nonzero(const Tensor& t);

// Whether an outer transform or a backward pass may differentiate what is made of it.
bool has_next_derivative(const Tensor& t);

// The direction that the user gave, whose zeros are not perturbed. It waits for a GPU.
Tangent given_tangent(const Tensor& direction);

// An undefined mask is set everywhere.

// The number where the mask is set, and 0 elsewhere.
Tensor marked(const Tensor& like, const Tensor& mask, double number);
Tensor live_in_either(const Tensor& a, const Tensor& b);
// The second is a new mask, which the result may be.
Tensor live_in_both(const Tensor& live, const Tensor& kept);
// A 0-d mask of whether anything is live, for an op through which masks are not followed.
Tensor live_in_any(std::span<const Tangent> tangents);

Tangent operator+(const Tangent& a, const Tangent& b);
// Where the mask, which is new, is set.
Tangent selected(const Tangent& tangent, const Tensor& kept);

// NaN in place of each live zero at a pole, for a rule that would absorb it.
Tensor spoiled(const Tangent& tangent, const Tensor& poles);

// The tangent of an op's result, as a linear map of those of its operands. An undefined tensor stands for 0.
using TangentMap = std::function<Tensor(const Tensors& changes)>;
struct MapTraits {
  bool masks_out = true;   // whether a result may be masked out though all operands are live
  bool has_poles = false;  // whether a slope may be infinite at a finite point
};
Tangent mapped_tangent(const TangentMap& map, std::span<const Tangent> tangents, MapTraits traits = {});
// The same without the mask.
Tensor mapped_change(const TangentMap& map, std::span<const Tangent> tangents, bool has_poles);

// The tangent for a map that only adds up products of one element of each of its two operands.
struct Factor {
  Tensor value;
  Tangent tangent;
  Shape uniform;  // a shape in which it may be given to the map if all of its elements are the same
};
using Bilinear = std::function<Tensor(const Tensor& a, const Tensor& b)>;
Tangent tangent_of_bilinear(const Bilinear& map, const Factor& a, const Factor& b);

}  // namespace inlay::core
