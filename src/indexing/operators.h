// Compound assignment, for the operators that are not members of Tensor.
#pragma once

#include "indexing/routes.h"

namespace inlay::core {

// Has `change` apply the value to a temporary. If that is an advanced subscript, the cells are then written back.
void change_through(Tensor& temporary, const Operand& value, const Change& change);

}  // namespace inlay::core
