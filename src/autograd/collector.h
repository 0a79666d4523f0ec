// Takes the gradients of some leaves out of backward()'s hands, so that it can work on each while the pass goes on.
#pragma once

#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "autograd/node.h"
#include "inlay/tensor.h"

namespace inlay::core {

// A pass first calls `begin` on the collector of every leaf that it can reach, the oldest first. It then calls `take`
// for each such leaf, as soon as the gradient is complete and the hooks have seen it. It ends with `finish` and
// `deliver`, or with `abandon`.
class Collector {
 public:
  Collector();
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  virtual ~Collector();

  virtual void begin(const void* pass) = 0;
  virtual void take(size_t index, const Tensor& gradient) = 0;
  // Does all that can fail. No grad() has changed yet.
  virtual void finish() = 0;
  virtual void deliver() = 0;
  virtual void abandon(const void* pass, const std::exception_ptr& cause) noexcept = 0;

  const uint64_t sequence = next_sequence();
};

// Those of the leaves that these nodes lead to, the oldest first. It walks the graph only if some collector lives.
std::vector<std::shared_ptr<Collector>> collectors_under(std::span<const Ref<Node>> roots);

// It holds for as long as the collector lives, whether or not the leaf requires a gradient yet. False if the leaf has
// another.
bool claim_gradient(const Tensor& leaf, const std::shared_ptr<Collector>& collector, size_t index);

}  // namespace inlay::core
