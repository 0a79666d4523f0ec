#include "ops/fused/under_mask.h"

#include <algorithm>

#include "autograd/record.h"
#include "lazy/formula.h"
#include "ops/masked/packed.h"

namespace inlay::core {
namespace {

Tensor gather_under_mask(const Pick& pick, const Gather& /*gather*/, Caller caller) {
  const Scope scope("masked_select", caller);
  const Unrecorded unrecorded;
  return select_all(pick.view, Packed(pick.index, pick.view.shape(), pick.axes, pick.view.device()));
}

// A number or a 0-d tensor is the same for every element, whether or not the mask is set there.
bool is_uniform(const Tensor& operand) {
  if (!operand.defined()) return true;
  Impl& t = impl(operand);
  return t.rank() == 0 && !is_storage_only(t.dtype) && (!thread_state.grad || edge(t) == nullptr);
}

}  // namespace

std::optional<DenseRead> take_dense(const Tensor& t) {
  Lazy* read = read_behind(t);
  return read != nullptr ? read->take_dense() : std::nullopt;
}

Tensor lazy_read(const Tensor& values, const Tensor& mask) {
  Pick pick = {values, mask, {0, impl(values).rank()}};
  return Handle::wrap(Lazy::read(std::move(pick), {gather_under_mask, {}}, Lazy::Purpose::under_a_mask));
}

DenseOperands::DenseOperands(std::initializer_list<const Tensor*> tensors) {
  const auto may_serve = [](const Tensor* t) { return is_a_read(*t) || is_uniform(*t); };
  if (!std::ranges::all_of(tensors, may_serve)) return;
  Tensor mask;
  for (size_t k = 0; k < tensors.size(); ++k) {
    const Tensor& operand = *tensors.begin()[k];
    if (!is_a_read(operand)) continue;
    std::optional<DenseRead> dense = take_dense(operand);
    if (!dense || (mask.defined() && !Formula::are_the_same(impl(mask), impl(dense->mask)))) return;
    mask = std::move(dense->mask);
    dense_[k] = std::move(dense->values);
  }
  mask_ = std::move(mask);
}

}  // namespace inlay::core
