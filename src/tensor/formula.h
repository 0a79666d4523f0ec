// Elementwise steps over arrays, as a value that can be extended, kept and run.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "kernels/fused.h"
#include "tensor/array.h"

namespace inlay::core {

// No step or array is listed twice, so what two operands have in common is computed once.
class Formula {
 public:
  using Value = int;  // the place of a step

  // The array is complete, and broadcasts to the shape for which the formula will run.
  Value read(const Array& array);
  Value constant(const kernels::View& immediate);
  Value cast(Value value, DType dtype);
  Value map(kernels::Op op, DType compute, DType result, std::span<const Value> operands);
  // A value of another formula, with all that it needs, in an order that depends on the computation alone.
  Value include(const Formula& other, Value value);

  bool operator==(const Formula& other) const;

  std::span<const Array> arrays() const { return arrays_; }
  std::span<const kernels::Step> steps() const { return steps_; }
  DType dtype_of(Value value) const { return steps_[value].dtype; }
  // Has it read another array of the same dtype instead.
  void replace_array(size_t index, Array array) { arrays_[index] = std::move(array); }

  // out = value, where the mask (if there is one) is set. `out` has the value's dtype, and overlaps only those arrays
  // that are the very same elements.
  void run_into(const kernels::View& out, Device device, Value value, Value mask = kernels::Program::no_mask) const;

 private:
  using Places = std::array<std::optional<Value>, kernels::max_steps>;

  Value add(const kernels::Step& step);
  Value include(const Formula& other, Value value, Places& included);

  std::vector<Array> arrays_;
  std::vector<kernels::Step> steps_;
};

// A formula as a kernel takes it. It borrows the formula.
class BoundProgram {
 public:
  BoundProgram(const Formula& formula, const Shape& shape, Formula::Value value,
               Formula::Value mask = kernels::Program::no_mask);
  BoundProgram(const BoundProgram&) = delete;
  BoundProgram& operator=(const BoundProgram&) = delete;

  operator const kernels::Program&() const { return program_; }

 private:
  Layout layout_;
  kernels::View inputs_[kernels::max_inputs];
  kernels::Program program_;
};

}  // namespace inlay::core
