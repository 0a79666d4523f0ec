// Takes the gradients of some leaves out of backward()'s hands, so that it can work on each while the pass goes on.
#pragma once

#include <exception>
#include <memory>

#include "inlay/tensor.h"

namespace inlay::core {

// A pass calls `take` for each leaf that it reaches, as soon as the gradient is complete and the hooks have seen it.
// If it has called `take`, it ends with `finish` and `deliver`, or with `abandon`.
class Collector {
 public:
  virtual ~Collector() = default;

  virtual void take(const void* pass, size_t index, const Tensor& gradient) = 0;
  // Does all that can fail. No grad() has changed yet.
  virtual void finish() = 0;
  virtual void deliver() = 0;
  virtual void abandon(const void* pass, const std::exception_ptr& cause) noexcept = 0;
};

// It holds for as long as the collector lives. Refuses a leaf that has one already.
void set_collector(const Tensor& leaf, const std::shared_ptr<Collector>& collector, size_t index);

}  // namespace inlay::core
