// An op's arguments: how they combine, and how a kernel gets to read them.
#pragma once

#include <initializer_list>
#include <span>

#include "tensor/backends.h"
#include "tensor/constant.h"
#include "tensor/dtypes.h"
#include "tensor/impl.h"

namespace inlay::core {

// A borrowed tensor or number; neither stands for an optional argument that was not given.
struct Input {
  Input() = default;
  Input(const Tensor& t) : tensor(&impl(t)) {}
  Input(Impl& t) : tensor(&t) {}
  Input(const Scalar& n) : number(&n) {}
  Input(const Operand& operand) : Input(operand.is_number() ? Input(operand.number()) : Input(operand.tensor())) {}

  static Input if_defined(const Tensor& t) { return t.defined() ? Input(t) : Input(); }

  const Shape& shape() const { return tensor != nullptr ? tensor->shape() : no_axes; }
  // For one that was given.
  Operand operand() const { return tensor != nullptr ? Operand(handle_of(*tensor)) : Operand(*number); }

  static const Shape no_axes;
  Impl* tensor = nullptr;
  const Scalar* number = nullptr;
};
using Inputs = std::initializer_list<Input>;

// PyTorch's rule: within a kind (bool, integer, floating, complex), tensors with axes outrank 0-d ones, which
// outrank numbers.
DType result_type(Inputs inputs);

// Refuses a value whose imaginary part a target of this dtype would drop.
inline void require_storable(Input value, DType target) {
  if (value.tensor != nullptr && is_complex(value.tensor->dtype) && !is_complex(target))
    fail<DTypeError>(
        "a {} value would lose its imaginary part in a {} target; store its real() or abs(), or cast the target",
        value.tensor->dtype, target);
}

inline bool serves_any_device(const Array& array) { return array.rank() == 0 && is_host(array.device()); }
// The one element of such an array.
Constant constant_of(const Array& array, DType dtype);

inline void require_device(Input input, Device device) {
  if (input.tensor != nullptr && input.tensor->device() != device && !serves_any_device(*input.tensor))
    fail("the tensors are on {} and {}; move one with to()", device, input.tensor->device());
}
// The one device of the inputs, leaving aside 0-d tensors on the CPU.
inline Device common_device(std::span<const Input> inputs) {
  const Array* first = nullptr;
  for (const Input& input : inputs) {
    if (first != nullptr) require_device(input, first->device());
    if (first == nullptr && input.tensor != nullptr && !serves_any_device(*input.tensor)) first = input.tensor;
  }
  return first != nullptr ? first->device() : Device();
}

inline Device common_device(Inputs inputs) { return common_device(std::span(inputs)); }

// An input as a kernel on some device reads it: where it is if possible, else by value or from a copy.
class Source {
 public:
  // Whether a tensor must be given in the dtype that is asked for, or the kernel can cast it.
  enum class Cast { here, in_kernel };

  // A number is stored in `dtype`. A CPU tensor is brought to the device.
  Source(Input input, Device device, DType dtype, Cast cast = Cast::here)
      : device_(device), array_(input.tensor), view_(first_view(input.number, dtype, cast)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  // Copies the input if writing `target` could change it.
  void protect_from(const Array& target) {
    if (array_ != nullptr && array_->may_overlap(target)) move_to_copy();
  }
  // The same for an elementwise kernel, which may read the very element that it writes.
  void protect_unless_same_as(const Array& target) {
    if (array_ != nullptr && array_->may_overlap(target) && !array_->is_same_as(target)) move_to_copy();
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
  kernels::View first_view(const Scalar* number, DType dtype, Cast cast) {
    if (array_ != nullptr && cast == Cast::in_kernel) dtype = array_->dtype;
    const bool serves_as_it_is = array_ != nullptr && array_->device() == device_ && array_->dtype == dtype;
    return serves_as_it_is ? array_->view() : bring(number, dtype);
  }
  kernels::View bring(const Scalar* number, DType dtype);
  void move_to_copy();
  void store_constant();
  kernels::View use(Array copy);

  Device device_;
  const Array* array_ = nullptr;
  std::unique_ptr<Array> copy_;
  Constant constant_;
  kernels::View view_;
};

// A row-major array as one row of real numbers, two for each complex element.
class RealNumbers {
 public:
  explicit RealNumbers(const Array& array)
      : count_(array.numel() * (is_complex(array.dtype) ? 2 : 1)),
        view_{array.view().data, real_dtype(array.dtype), 1, &count_, &stride} {}
  RealNumbers(const RealNumbers&) = delete;
  RealNumbers& operator=(const RealNumbers&) = delete;

  const kernels::View& view() const { return view_; }
  operator const kernels::View&() const { return view_; }

 private:
  static constexpr int64_t stride = 1;
  int64_t count_;
  kernels::View view_;
};

// A kernel's output that may not be wanted, which an undefined tensor stands for.
class OptionalOutput {
 public:
  explicit OptionalOutput(Tensor t)
      : tensor_(std::move(t)), view_(tensor_.defined() ? view_of(tensor_) : kernels::View()) {}

  const kernels::View* view() const { return tensor_.defined() ? &view_ : nullptr; }
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
  kernels::View view_;
};

inline void require_mask(Input mask, Device device) {
  if (mask.tensor->dtype != bool_)
    fail<DTypeError>("the mask must be bool, not {}; compare it, or use to(bool_)", mask.tensor->dtype);
  require_device(mask, device);
}

// A bool tensor, in the memory of the device.
struct MaskSource : Source {
  MaskSource(Input mask, Device device) : Source(mask, device, bool_, Cast::in_kernel) {
    require_mask(mask, device);
    place_in_memory();
  }
};

}  // namespace inlay::core
