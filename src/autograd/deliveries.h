// The end of a backward pass: adding to the grad() of many tensors, all or none.
#pragma once

#include <memory>
#include <vector>

#include "autograd/node.h"

namespace inlay::core {

class Deliveries {
 public:
  void add(std::shared_ptr<GradSlot> slot, Tensor grad) { list_.push_back({std::move(slot), std::move(grad)}); }
  // If it throws, no grad() has changed.
  void deliver();

 private:
  struct Delivery {
    std::shared_ptr<GradSlot> slot;
    Tensor grad;
    bool adds_in_place = false;
  };

  std::vector<Delivery> list_;
};

}  // namespace inlay::core
