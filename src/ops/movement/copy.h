// The plainest write.
#pragma once

#include "tensor/input.h"

namespace inlay::core {

// target = value, which broadcasts and is cast, and may be on any device.
void overwrite(const Tensor& target, Input value);

}  // namespace inlay::core
