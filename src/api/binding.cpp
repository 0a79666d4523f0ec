#include "inlay/binding.h"

#include <utility>

#include "autograd/views.h"
#include "ops/fused/temporaries.h"

namespace inlay::detail {

bool is_small(const Tensor& tensor) {
  constexpr int64_t most_elements = 1024;
  if (!tensor.defined()) return true;
  // A read may come from a large tensor, and a proxy may stand for a large batch.
  if (core::is_a_read(tensor) || core::is_transforming()) return false;
  const core::Impl& known = core::impl(tensor);
  return known.numel() <= most_elements && core::is_host(known.device());
}

bool is_pending(const Tensor& tensor) { return core::if_lazy(tensor) != nullptr || core::forecast_of(tensor); }

bool is_picked(const Tensor& tensor) { return core::is_a_read(tensor); }

bool is_pending_read_of(const Tensor& read, const Tensor& source, const Tensor& mask) {
  const std::optional<core::Forecast> known = core::forecast_of(read);
  if (!known || !core::read_behind(read)->is_pending_read_of(core::impl(source), core::impl(mask))) return false;
  return known->source_node.get() == (core::thread_state.grad ? core::edge(core::impl(source)) : nullptr);
}

bool is_transformed(const Tensor& tensor) { return core::has_proxy(tensor); }

bool exchange_grad_mode(bool enabled) { return std::exchange(core::thread_state.grad, enabled); }

}  // namespace inlay::detail
