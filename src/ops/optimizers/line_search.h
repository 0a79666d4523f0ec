// How far to go along a direction. See Nocedal and Wright, "Numerical Optimization", section 3.5.
#pragma once

#include <functional>

#include "inlay/tensor.h"

namespace inlay::core {

// The loss at some length along the direction, and its derivative by that length.
struct Probe {
  double length = 0;
  double loss = 0;
  double slope = 0;
  Tensor gradient = {};
};

// A point that meets the strong Wolfe conditions: the loss has fallen enough, and the slope has flattened. If none is
// found in 25 probes, or before the lengths differ by less than `resolution`, it is the best one, which may be the
// start. A loss or a slope that is not finite counts as too far. The slope at the start is negative.
Probe strong_wolfe_search(const std::function<Probe(double length)>& probe_at, const Probe& start, double first_length,
                          double resolution);

}  // namespace inlay::core
