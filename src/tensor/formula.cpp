#include "tensor/formula.h"

#include <algorithm>
#include <cassert>
#include <cstring>

#include "tensor/backends.h"
#include "tensor/one_at_a_time.h"

namespace inlay::core {

using kernels::Step;

namespace {

bool is_same_array(const Array& a, const Array& b) { return a.is_same_as(b) && a.shape() == b.shape(); }

}  // namespace

bool Formula::operator==(const Formula& other) const {
  return steps_ == other.steps_ && std::ranges::equal(arrays_, other.arrays_, is_same_array);
}

Formula::Value Formula::add(const Step& step) {
  const auto same = std::ranges::find(steps_, step);
  if (same != steps_.end()) return static_cast<Value>(same - steps_.begin());
  assert(steps_.size() < kernels::max_steps && "a Draft leaves room for the steps of its op");
  constexpr size_t usual_steps = 16;
  steps_.reserve(usual_steps);
  steps_.push_back(step);
  return static_cast<Value>(steps_.size() - 1);
}

Formula::Value Formula::read(const Array& array) {
  assert(!array.is_pending());
  const auto is_it = [&](const Array& known) { return is_same_array(known, array); };
  const auto index = static_cast<uint8_t>(std::ranges::find_if(arrays_, is_it) - arrays_.begin());
  if (index == arrays_.size()) {
    constexpr size_t usual_arrays = 4;
    arrays_.reserve(usual_arrays);
    arrays_.push_back(array);
  }
  assert(arrays_.size() <= kernels::max_inputs);
  return add({.kind = Step::Kind::input, .dtype = array.dtype, .input = index});
}

Formula::Value Formula::constant(const kernels::View& immediate) {
  Step step = {.kind = Step::Kind::constant, .dtype = immediate.dtype};
  std::memcpy(step.constant.data(), immediate.data, immediate.width());
  return add(step);
}

Formula::Value Formula::cast(Value value, DType dtype) {
  if (dtype_of(value) == dtype) return value;
  return add({.kind = Step::Kind::cast, .dtype = dtype, .arity = 1, .from = {static_cast<uint8_t>(value)}});
}

Formula::Value Formula::map(kernels::Op op, DType compute, DType result, std::span<const Value> operands) {
  Step step = {.kind = Step::Kind::map, .dtype = result, .compute = compute, .op = op};
  for (const Value operand : operands) step.from[step.arity++] = operand;
  return add(step);
}

Formula::Value Formula::include(const Formula& other, Value value) {
  Places included;
  return include(other, value, included);
}

Formula::Value Formula::include(const Formula& other, Value value, Places& included) {
  if (const std::optional<Value> known = included[value]) return *known;
  Step step = other.steps_[value];
  for (int k = 0; k < step.arity; ++k) step.from[k] = include(other, step.from[k], included);
  const Value here = step.kind == Step::Kind::input ? read(other.arrays_[step.input]) : add(step);
  included[value] = here;
  return here;
}

void Formula::run_into(const kernels::View& out, Device device, Value value, Value mask) const {
  const BoundProgram program(*this, Shape(out.shape, out.shape + out.rank), value, mask);
  if (!backend_of(device).fused().store(out, program)) run_one_at_a_time(out, program, device);
}

BoundProgram::BoundProgram(const Formula& formula, const Shape& shape, Formula::Value value, Formula::Value mask)
    : layout_(Layout::row_major(shape)) {
  const std::span<const Array> arrays = formula.arrays();
  for (size_t k = 0; k < arrays.size(); ++k) inputs_[k] = arrays[k].view();
  program_ = {
      .values = {nullptr, formula.dtype_of(value), layout_.rank(), layout_.shape.begin(), layout_.strides.begin()},
      .inputs = {inputs_, arrays.size()},
      .steps = formula.steps(),
      .value = value,
      .mask = mask};
}

}  // namespace inlay::core
