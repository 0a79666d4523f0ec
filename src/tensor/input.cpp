#include "tensor/input.h"

#include <optional>

namespace inlay {

using namespace core;

DType promote_types(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == b) return a;
  if (a <= int8 && a != bool_ && b == uint8) return int16;
  if (a == float16 && b == bfloat16) return float32;
  if (a == float64 && b == complex64) return complex128;
  return b;
}

namespace core {
namespace {

// The weaker operands count only if they are of a higher kind.
std::optional<DType> overrule(std::optional<DType> strong, std::optional<DType> weak) {
  if (!strong || !weak) return strong ? strong : weak;
  if (kind_rank(*weak) <= kind_rank(*strong)) return strong;
  return is_floating_point(*strong) ? promote_types(*strong, complex64) : *weak;
}

}  // namespace

constinit const Shape Input::no_axes;

DType result_type(Inputs inputs) {
  const Input &first = *inputs.begin(), &last = *(inputs.end() - 1);
  if (inputs.size() <= 2 && first.tensor != nullptr && last.tensor != nullptr &&
      first.tensor->dtype == last.tensor->dtype)
    return first.tensor->dtype;
  std::optional<DType> tiers[3];
  for (const Input& input : inputs) {
    const DType dtype = input.tensor != nullptr ? input.tensor->dtype : default_dtype(*input.number);
    std::optional<DType>& tier = tiers[input.tensor == nullptr ? 2 : input.tensor->rank() == 0 ? 1 : 0];
    tier = promote_types(tier.value_or(dtype), dtype);
  }
  return overrule(tiers[0], overrule(tiers[1], tiers[2])).value_or(float32);
}

kernels::View Source::bring(const Scalar* number, DType dtype) {
  if (number != nullptr) {
    constant_.store(*number, dtype);
  } else if (serves_any_device(*array_)) {
    constant_.dtype = dtype;
    array_->backend().copy({constant_.bytes, dtype}, array_->view());
    array_ = nullptr;
  } else {
    return use(array_->compact_copy(dtype, device_));
  }
  return constant_.view();
}

kernels::View Source::use(Array copy) {
  copy_ = std::make_unique<Array>(std::move(copy));
  array_ = copy_.get();
  return array_->view();
}

void Source::move_away_from(const Array& target, bool elementwise) {
  const bool same =
      array_->storage.get() == target.storage.get() && array_->dtype == target.dtype && array_->layout == target.layout;
  if (!(elementwise && same)) view_ = use(array_->compact_copy(array_->dtype, device_));
}

void Source::store_constant() {
  Array cell = Array::allocate({}, view_.dtype, device_);
  cell.backend().copy(cell.view(), view_);
  view_ = use(std::move(cell));
}

}  // namespace core
}  // namespace inlay
