// Copies of an array that a write to it cannot change, which readers of the same elements share.
#pragma once

#include <memory>

#include "tensor/array.h"

namespace inlay::core {

// For an eviction. See Note [Write barrier].
Array copy_before_write(const Array& array, Copies& copies);

struct SharedCopy {
  Array array;
  // While this lives, copy_of_exposed can find the copy again.
  std::shared_ptr<const void> listing;
};

// For an exposed storage, whose writes cannot be seen. A large array is compared with the copy that was last made of
// it, and shares that copy if nothing has changed. On a GPU the comparison waits.
SharedCopy copy_of_exposed(const Array& array);

}  // namespace inlay::core
