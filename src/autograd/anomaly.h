// DetectAnomaly: an op is to blame if its result has a worse flaw than any of its inputs.
#pragma once

#include <span>
#include <utility>

#include "autograd/node.h"
#include "tensor/input.h"

namespace inlay::core {

enum class Flaw { none, infinity, nan };

Flaw flaw_of(const Array& array);
Flaw worst_flaw(std::span<const Input> inputs);

void check_forward(const Array& result, Flaw in_inputs);
void check_backward(const Node& node, const Tensor& gradient, Flaw in_incoming);

// While this lives, DetectAnomaly looks away.
class Unjudged {
 public:
  Unjudged() : was_judging_(std::exchange(thread_state.anomaly, false)) {}
  Unjudged(const Unjudged&) = delete;
  Unjudged& operator=(const Unjudged&) = delete;
  ~Unjudged() { thread_state.anomaly = was_judging_; }

  bool was_judging() const { return was_judging_; }

 private:
  bool was_judging_;
};

}  // namespace inlay::core
