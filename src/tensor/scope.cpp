#include "tensor/scope.h"

#include <fmt/ranges.h>

namespace inlay::core {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState thread_state;

std::string printable(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace inlay::core
