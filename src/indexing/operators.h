// Compound assignment to a temporary.
#pragma once

#include <string_view>

#include "inlay/tensor.h"

namespace inlay::core {

using InPlace = Tensor (*)(TensorRef target, Operand& value, Caller caller);

// `in_place` is the op that the symbol spells. If the temporary is an advanced subscript, the cells are written back.
void update_temporary(Tensor& temporary, Operand& value, InPlace in_place, std::string_view symbol);

}  // namespace inlay::core
