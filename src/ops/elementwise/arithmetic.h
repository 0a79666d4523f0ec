// The four operations, in place, for compound assignment to share.
#pragma once

#include "ops/elementwise/map.h"

namespace inlay::core {

enum class Arithmetic { add, sub, mul, div };

Op op_for(Arithmetic kind);
// The dtype in which `target op= other` is computed. Refuses a result that the target cannot hold.
DType update_type(Arithmetic kind, Input target, Input other);
// target op= other, as the op "add_" and so on.
void update(Arithmetic kind, const Tensor& target, Operand other);
// The same for an operand that nothing will use afterwards.
void update_by_temporary(Arithmetic kind, const Tensor& target, Operand& other);

}  // namespace inlay::core
