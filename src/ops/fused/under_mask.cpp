#include "ops/fused/under_mask.h"

#include "autograd/record.h"
#include "ops/masked/packed.h"

namespace inlay::core {
namespace {

Tensor gather_under_mask(const Pick& pick, const Gather& /*gather*/, Caller caller) {
  const Scope scope("masked_select", caller);
  const Unrecorded unrecorded;
  return select_all(pick.view, Packed(pick.index, pick.view.shape(), pick.axes, pick.view.device()));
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

}  // namespace inlay::core
