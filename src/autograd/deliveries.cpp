#include "autograd/deliveries.h"

#include <array>

#include "autograd/gradients.h"
#include "kernels/functors.h"
#include "tensor/dtypes.h"

namespace inlay::core {
namespace {

bool can_add_in_place(const Tensor& total) {
  return !thread_state.grad && !total.requires_grad() && total.is_contiguous() && is_writable(impl(total));
}

// Unlike add_, it takes no memory, even for a trace.
void add_elements(const Impl& total, const Impl& more) {
  const std::array operands = {total.view(), more.view()};
  total.backend().elementwise().map(kernels::op_of<kernels::op::Add>, computed(total.dtype), total.view(), operands);
}

}  // namespace

void Deliveries::deliver() {
  for (Delivery& delivery : list_) delivery.grad = own(std::move(delivery.grad));
  const std::lock_guard lock(gradient_lock());

  // First all that takes memory, and so may fail.
  for (Delivery& delivery : list_) {
    const Tensor& before = delivery.slot->grad;
    if (!before.defined()) continue;
    delivery.adds_in_place = can_add_in_place(before);
    if (delivery.adds_in_place) {
      impl(before).prepare_write();
    } else {
      delivery.grad.add_(before);
    }
  }
  for (Delivery& delivery : list_) {
    if (delivery.adds_in_place) {
      add_elements(impl(delivery.slot->grad), impl(delivery.grad));
    } else {
      std::swap(delivery.slot->grad, delivery.grad);  // the old one goes after the lock does
    }
  }
}

}  // namespace inlay::core
