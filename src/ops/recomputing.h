// Gradients that are found by running a function again, in place of keeping what it saved.
#pragma once

#include <functional>
#include <vector>

#include "autograd/record.h"

namespace inlay::core {

using Tensors = std::vector<Tensor>;
using Recipe = std::function<Tensor(const Tensors& inputs)>;

// Whether a recipe may read more than its inputs. The tensors that it reads are then saved too. Other state could
// change before it runs again, so its two results are compared.
enum class Reads { only_inputs, anything };

// recipe(inputs), as one node that keeps only the inputs. Any of those may be undefined. The recipe draws the same
// random numbers each time.
Tensor recomputed(const Recipe& recipe, const Tensors& inputs, Reads reads);

// Says that this thread is in a call that other processes must make too. A recipe with one is not run for a probe.
void note_collective_call();

// The rule of an op whose kernel gives no gradient, or none of this order: that of its composition.
void give_by_composition(Backward& b, std::span<const Saved> inputs, const Recipe& composition);

}  // namespace inlay::core
