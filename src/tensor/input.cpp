#include "tensor/input.h"

#include <optional>

namespace inlay::core {
namespace {

// The weaker operands count only if they are of a higher kind.
std::optional<DType> overrule(std::optional<DType> strong, std::optional<DType> weak) {
  if (!strong || !weak) return strong ? strong : weak;
  if (dtype_kind(*weak) <= dtype_kind(*strong)) return strong;
  return is_floating_point(*strong) ? promote_types(*strong, complex64) : *weak;
}

// Null unless the tensors have one dtype, and no number is of a higher kind.
const Impl* deciding_tensor(Inputs inputs) {
  const Impl* found = nullptr;
  DTypeKind of_numbers = DTypeKind::boolean;
  for (const Input& input : inputs) {
    if (input.tensor == nullptr) {
      of_numbers = std::max(of_numbers, dtype_kind(input.number->dtype()));
      continue;
    }
    if (found != nullptr && found->dtype != input.tensor->dtype) return nullptr;
    found = input.tensor;
  }
  return found != nullptr && of_numbers <= dtype_kind(found->dtype) ? found : nullptr;
}

}  // namespace

constinit const Shape Input::no_axes;

DType result_type(Inputs inputs) {
  if (const Impl* deciding = deciding_tensor(inputs)) return deciding->dtype;

  std::optional<DType> of_arrays;
  std::optional<DType> of_0d_tensors;
  std::optional<DType> of_numbers;
  const auto include = [](std::optional<DType>& so_far, DType dtype) {
    so_far = so_far ? promote_types(*so_far, dtype) : dtype;
  };
  for (const Input& input : inputs) {
    if (input.tensor == nullptr) {
      include(of_numbers, default_dtype(*input.number));
    } else {
      include(input.tensor->rank() == 0 ? of_0d_tensors : of_arrays, input.tensor->dtype);
    }
  }
  return overrule(of_arrays, overrule(of_0d_tensors, of_numbers)).value_or(float32);
}

Constant constant_of(const Array& array, DType dtype) {
  Constant constant = {.bytes = {}, .dtype = dtype};
  array.backend().movement().copy({constant.bytes, dtype}, array.view());
  return constant;
}

kernels::View Source::bring(const Scalar* number, DType dtype) {
  if (number != nullptr) {
    constant_.store(*number, dtype);
  } else if (serves_any_device(*array_)) {
    constant_ = constant_of(*array_, dtype);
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

void Source::move_to_copy() { view_ = use(array_->compact_copy(array_->dtype, device_)); }

void Source::store_constant() {
  Array cell = Array::allocate({}, view_.dtype, device_);
  cell.backend().movement().copy(cell.view(), view_);
  view_ = use(std::move(cell));
}

}  // namespace inlay::core
