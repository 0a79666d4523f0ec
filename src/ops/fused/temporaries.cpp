#include "ops/fused/temporaries.h"

namespace inlay::detail::temporaries {

LastUse::LastUse(Operand& operand) : tensor_(core::Handle::tensor(operand)) {}
LastUse::~LastUse() { core::drop_if_lazy(tensor_); }

}  // namespace inlay::detail::temporaries
