// An op's arguments: how they combine, and how a kernel gets to read them.
#pragma once

#include <initializer_list>
#include <span>

#include "tensor/backends.h"
#include "tensor/constant.h"
#include "tensor/impl.h"

namespace inlay::core {

// A borrowed tensor or number; neither stands for an optional argument that was not given.
struct Input {
  Input() = default;
  Input(const Tensor& t) : tensor(&impl(t)) {}
  Input(const Scalar& n) : number(&n) {}
  Input(const Operand& operand) : Input(operand.is_number() ? Input(operand.number()) : Input(operand.tensor())) {}

  const Shape& shape() const { return tensor != nullptr ? tensor->shape() : no_axes; }

  static const Shape no_axes;
  Impl* tensor = nullptr;
  const Scalar* number = nullptr;
};
using Inputs = std::initializer_list<Input>;

// PyTorch's rule: within a kind (bool, integer, floating, complex), tensors with axes outrank 0-d ones, which
// outrank numbers.
DType result_type(Inputs inputs);

inline bool serves_any_device(const Array& array) { return array.rank() == 0 && is_cpu(array.device()); }
inline void require_device(Input input, Device device) {
  if (input.tensor != nullptr && input.tensor->device() != device && !serves_any_device(*input.tensor))
    fail("the tensors are on {} and {}; move one with to()", device, input.tensor->device());
}
// The one device of the inputs, leaving aside 0-d tensors on the CPU.
inline Device common_device(Inputs inputs) {
  const Array* first = nullptr;
  for (const Input& input : inputs) {
    if (first != nullptr) require_device(input, first->device());
    if (first == nullptr && input.tensor != nullptr && !serves_any_device(*input.tensor)) first = input.tensor;
  }
  return first != nullptr ? first->device() : Device();
}

inline int kind_rank(DType dtype) {
  return dtype == bool_ ? 0 : is_integer(dtype) ? 1 : is_floating_point(dtype) ? 2 : 3;
}
inline bool is_differentiable(DType dtype) { return is_floating_point(dtype) || is_complex(dtype); }
// For ops whose result is not whole: bools and integers give float32.
inline DType inexact_dtype(DType dtype) { return is_differentiable(dtype) ? dtype : float32; }
inline DType real_dtype(DType dtype) { return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype; }

// An input as a kernel on some device reads it: where it is if possible, else by value or from a copy.
class Source {
 public:
  // A number is stored in `dtype`, and so is a tensor if `cast` is set. A CPU tensor is brought to the device.
  Source(Input input, Device device, DType dtype, bool cast = true)
      : device_(device),
        array_(input.tensor),
        view_(array_ != nullptr && array_->device() == device && (!cast || array_->dtype == dtype)
                  ? array_->view()
                  : bring(input.number, cast || array_ == nullptr ? dtype : array_->dtype)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  // Copies the input if writing `target` could change it. An elementwise kernel may read the very cell it writes.
  void protect_from(const Array& target, bool elementwise) {
    if (array_ != nullptr && array_->may_overlap(target)) move_away_from(target, elementwise);
  }
  // For kernels that take nothing by value.
  void place_in_memory() {
    if (array_ == nullptr) store_constant();
  }

  const kernels::View& view() const { return view_; }
  operator const kernels::View&() const { return view_; }
  // Only once it is in memory.
  const Array& array() const { return *array_; }

 private:
  kernels::View bring(const Scalar* number, DType dtype);
  void move_away_from(const Array& target, bool elementwise);
  void store_constant();
  kernels::View use(Array copy);

  Device device_;
  const Array* array_ = nullptr;
  std::unique_ptr<Array> copy_;
  Constant constant_;
  kernels::View view_;
};

inline void require_mask(Input mask, Device device) {
  if (mask.tensor->dtype != bool_)
    fail("the mask must be bool, not {}; compare it, or use to(bool_)", mask.tensor->dtype);
  require_device(mask, device);
}

// A bool tensor, in the memory of the device.
struct MaskSource : Source {
  MaskSource(Input mask, Device device) : Source(mask, device, bool_, false) {
    require_mask(mask, device);
    place_in_memory();
  }
};

}  // namespace inlay::core
